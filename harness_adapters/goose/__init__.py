"""goose. `adapter` is the way in."""
