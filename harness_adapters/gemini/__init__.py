"""Gemini CLI. `declaration` and `adapter` are the ways in."""
