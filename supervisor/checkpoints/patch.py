"""Changes as a patch that `git apply` takes. It is made here, so that no diff driver of the checkout can run."""

import difflib
import io
import stat
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from supervisor.base.system import encode
from supervisor.checkpoints.store import DIGEST, MODE, SIZE, is_kept

if TYPE_CHECKING:
    from supervisor.checkpoints.store import Entry

_MAX_TEXT_BYTES = 1 << 20


def patch_of(read: Callable[[str], bytes], name: str, old: "Entry | None", new: "Entry | None") -> Iterator[bytes]:
    """Its lines, each with a newline. `read` gives the text to show for a digest."""
    if any(each and not is_kept(each) for each in (old, new)):
        return
    old, new = (each if each and not stat.S_ISDIR(each[MODE]) else None for each in (old, new))
    if old and new and stat.S_IFMT(old[MODE]) != stat.S_IFMT(new[MODE]):
        yield from (*patch_of(read, name, old, None), *patch_of(read, name, None, new))
        return
    if (old and (_mode(old), old[DIGEST])) == (new and (_mode(new), new[DIGEST])):
        return
    before, after = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    yield b"diff --git %b %b\n" % (before, after)
    if old and new and _mode(old) != _mode(new):
        yield from (b"old mode %b\n" % _mode(old), b"new mode %b\n" % _mode(new))
    elif only := (new if not old else old if not new else None):
        yield b"%b file mode %b\n" % (b"deleted" if old else b"new", _mode(only))
    if old and new and old[DIGEST] == new[DIGEST]:
        return
    before, after = before if old else b"/dev/null", after if new else b"/dev/null"
    texts = [b"" if not each else read(each[DIGEST]) if each[SIZE] <= _MAX_TEXT_BYTES else b"\0" for each in (old, new)]
    if any(b"\0" in text for text in texts):
        yield b"Binary files %b and %b differ\n" % (before, after)
        return
    first, second = (io.BytesIO(text).readlines() for text in texts)
    for line in difflib.diff_bytes(difflib.unified_diff, first, second, before, after):
        yield from [line] if line.endswith(b"\n") else [line + b"\n", b"\\ No newline at end of file\n"]


def _mode(entry: "Entry") -> bytes:
    return b"120000" if stat.S_ISLNK(entry[MODE]) else b"100755" if entry[MODE] & 0o100 else b"100644"


def _quoted(name: str) -> bytes:
    if name.isprintable() and not {'"', "\\", " "}.intersection(name):
        return encode(name)
    plain = set(range(32, 127)) - set(b'"\\')
    return b'"%b"' % b"".join(bytes([byte]) if byte in plain else b"\\%03o" % byte for byte in encode(name))
