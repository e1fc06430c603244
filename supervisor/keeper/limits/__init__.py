"""Holding a seat to its usage limits. A seat that has none loads nothing of this.

watch       what the idle loop asks: whether the seat is over a limit, and which
processes   the seat's processes, their memory and their work, through psutil
cgroup      the kernel's own bounds, where the user has a cgroup. The hand-off loads it, so it has built-ins only.
"""
