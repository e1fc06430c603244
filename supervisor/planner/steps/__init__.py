"""The work of the planner's steps."""
