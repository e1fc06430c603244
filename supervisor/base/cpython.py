"""CPython's private modules, under the names of the public ones that wrap them.

The public ones import `enum`, `re` or `collections`, which together cost more than all the rest of a warm launch.
No other file imports a private module, so a new Python needs a look at this one only.
"""

from _imp import source_hash
from _operator import attrgetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    import _blake2 as hashlib
    import _ctypes as ctypes
    import _json as json
    import _socket as socket
    import _thread as thread
    import signal

__all__ = ["attrgetter", "ctypes", "hashlib", "json", "signal", "socket", "source_hash", "thread"]
_MODULES = {
    "ctypes": "_ctypes",
    "hashlib": "_blake2",
    "json": "_json",
    "signal": "_signal",
    "socket": "_socket",
    "thread": "_thread",
}


def __getattr__(name: str) -> object:
    """Load each on first use: most are shared libraries, and no launch needs them all."""
    if name not in _MODULES:
        raise AttributeError(name)
    return __import__(_MODULES[name])
