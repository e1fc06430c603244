"""The shell's adapter is small enough to be its own declaration."""

from harness_adapters.shell.adapter import ADAPTER

DECLARATION = ADAPTER
