"""The command line, apart from launches.

`main` hands a command line to `instant`, or else to click: `root`, then the verb's module in `verbs`.
"""
