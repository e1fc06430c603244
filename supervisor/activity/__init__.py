"""Following what a seat's harness publishes, and putting it in the seat's record. May import `base`.

watch       for the keeper's idle loop, with built-in modules only: starts the follower when a file has changed
follower    a process that reads with the harness's `activity` module, and ends once nothing has happened for a while
"""
