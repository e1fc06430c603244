"""The planner: it runs the startup steps and makes every decision of a launch.

`planner` reads top to bottom. The steps are in `guards`, `context`, `seat` and `refresh`; they share a `Draft`,
which `assembly` turns into the plan that `supervisor.handoff` carries out.
"""
