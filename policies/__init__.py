"""What is wanted and allowed: models and pure rules. Imports neither `harness_adapters` nor `supervisor`."""
