"""goose. `declaration` and `adapter` are the ways in."""
