"""Claude Code. `adapter` is the way in."""
