"""Which addresses of remote MCP servers can go on a command line."""

import re

_PLAIN_URL = re.compile(r"https?://[\w.-]+(:\d+)?(/(api|mcp|v\d{1,2}))*/?", re.ASCII)


def is_plain(url: str) -> bool:
    """Whether an address has no room for a secret, so that it can go in a flag."""
    return bool(_PLAIN_URL.fullmatch(url))
