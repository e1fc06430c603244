"""Claude Code. `declaration` and `adapter` are the ways in."""
