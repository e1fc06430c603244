"""The work of the planner's steps. Each is a function from a `Launch` and earlier steps' values to a `Result`."""
