"""From roster and sources to a bundle, and from a bundle to a harness's load points."""
