"""Importing a library without a slow module that it needs only for parts that we never use."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from types import ModuleType


def absent(name: str) -> AbstractContextManager[None]:
    """For a module that the library takes if it can."""
    return _standing_in(name, None)


def postponed(name: str, **replacements: object) -> AbstractContextManager[None]:
    """The library gets a stand-in, which loads the real module if it is asked for anything but `replacements`."""

    def from_real_module(attribute: str) -> object:
        if attribute.startswith("__"):  # the import system's own questions
            raise AttributeError(attribute)
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
        return getattr(import_module(name), attribute)

    stand_in = ModuleType(name)
    vars(stand_in).update(replacements, __getattr__=from_real_module)
    return _standing_in(name, stand_in)


@contextmanager
def _standing_in(name: str, module: ModuleType | None) -> Iterator[None]:
    sys.modules.setdefault(name, module)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if name in sys.modules and sys.modules[name] is module:
            del sys.modules[name]
