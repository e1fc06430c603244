"""Codex. `adapter` is the way in."""
