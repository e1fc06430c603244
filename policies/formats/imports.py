"""Keeping text that a checkout controls from importing files into a seat's instructions."""

import re

# Harnesses read `@path` in their instructions as an import, which would let a checkout send any file to the model.
# A mention or a scoped package names no file of note, and stays as it is.
_IMPORT = re.compile(r"""(?<![A-Za-z0-9\\])\\*+@(?![\w-]++(?:/[\w-]++)?[.,;:)`'"]*+(?:\s|$))|(?<=[A-Za-z0-9])\\++@""")


def without_imports(text: str) -> str:
    return _IMPORT.sub(r"\\@", text)
