"""Host convergence: from the host config to the global instructions and skills of the bare harnesses.

`converge.converge` does all of it. `operating_base` renders the same sources for one seat.
"""
