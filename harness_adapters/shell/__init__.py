"""The user's own shell as a harness. `adapter` is the way in."""
