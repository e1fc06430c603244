"""The user's own shell as a harness. `declaration` and `adapter` are the ways in."""
