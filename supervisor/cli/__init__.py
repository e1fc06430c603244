"""The command line, apart from launches.

The hand-off gives a command line to `instant`, or else to click: `root`, then the verb's module in `verbs`.
"""
