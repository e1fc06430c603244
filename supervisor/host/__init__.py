"""Host convergence: from the host config to the global instructions and skills of the bare harnesses.

`converge` does all of it, and `operating_base` renders the same sources for one seat. `harnesses` finds the harnesses
that are installed. It imports `roles`, `storage` and `base`.
"""
