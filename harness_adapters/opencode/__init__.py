"""OpenCode. `adapter` is the way in."""
