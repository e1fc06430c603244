"""The command line, apart from launches.

`main` hands a command line to `instant`, or else to click: `root`, then one module in `verbs` for each verb.
"""
