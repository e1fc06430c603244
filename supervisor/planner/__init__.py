"""The planner: it runs the startup steps and makes every decision of a launch.

`planner` reads top to bottom; `conductor` and `runner` order the steps. The steps are in `guards`, `confine`,
`context`, `seat` and `refresh`. They share a `Draft`, which `assembly` turns into the hand-off's plan.
"""
