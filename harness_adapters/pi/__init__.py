"""pi. `declaration` and `adapter` are the ways in."""
