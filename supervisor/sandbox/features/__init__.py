"""The parts of a sandbox, one `feature.Feature` each. `registry` lists them in the order in which they apply."""
