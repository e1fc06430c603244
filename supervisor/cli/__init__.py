"""The command line, apart from launches: one module in `verbs` for each verb."""
