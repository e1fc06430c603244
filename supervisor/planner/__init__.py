"""The planner: it runs the startup steps and makes every decision of a launch.

`process` forks it and `planning` reads top to bottom. `wiring` gives each step in `steps` its inputs, and
`supervision` runs them. `plan_cache` stores the plan for the next launch, and `collection` is `gc`.
"""
