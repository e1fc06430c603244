"""OpenCode. `declaration` and `adapter` are the ways in."""
