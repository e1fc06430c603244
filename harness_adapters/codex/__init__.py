"""Codex. `declaration` and `adapter` are the ways in."""
