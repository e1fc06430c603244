"""Landlock's rights and scopes, as the kernel numbers them."""

READ_DIR = 1 << 3
READ = 1 << 0 | 1 << 2 | READ_DIR
"""Executing and reading files, and listing directories."""
MAKE_DEVICES = 1 << 6 | 1 << 11
RESOLVE_UNIX = 1 << 16
SCOPE_ABSTRACT_SOCKETS, SCOPE_SIGNALS = 1, 2


def handled_by(abi: int) -> int:
    """Every right to files that this version knows."""
    return (1 << {2: 14, 3: 15, 4: 15}.get(abi, 16 if abi < 9 else 17)) - 1
