"""Asking for more than a range, so that a secret which lies across its edge is seen whole and masked."""

import re

from supervisor.keeper.proxy.streams import Headers, Refusal, value_of, without


class WidenedRange:
    def __init__(self, first: int | None, last: int | None, margin: int) -> None:
        """Without `first`, `last` counts bytes from the end."""
        self._first, self._last, self._margin = first, last, margin
        self._to_skip = self._to_keep = 0

    @classmethod
    def of(cls, header: bytes, margin: int) -> "WidenedRange | None":
        """None for several ranges, and for nonsense. A server may answer those with the whole, and so we ask for it."""
        found = re.fullmatch(rb"(?i)bytes=(\d{0,18})-(\d{0,18})", header.replace(b" ", b""))
        if not found or not any(found.groups()):
            return None
        first, last = (int(each) if each else None for each in found.groups())
        return None if first is not None and last is not None and last < first else cls(first, last, margin)

    def header(self) -> bytes:
        last = b"" if self._last is None else b"%d" % (self._last + self._margin)
        return b"bytes=%s-%s" % (b"" if self._first is None else b"%d" % max(0, self._first - self._margin), last)

    def narrowed(self, headers: Headers) -> tuple[int, Headers]:
        """The status and headers of the answer to the range that the client asked for."""
        found = re.fullmatch(rb"bytes (\d{1,18})-(\d{1,18})/(\d{1,18}|\*)", value_of(headers, b"content-range"))
        if not found or value_of(headers, b"content-encoding").lower() not in (b"", b"identity"):
            raise Refusal(502, "this part of a file cannot be checked for a token; fetch the whole file")
        start, end = int(found[1]), int(found[2])
        first = max(start, end + 1 - (self._last or 0) if self._first is None else self._first)
        last = end if self._first is None or self._last is None else min(end, self._last)
        self._to_skip, self._to_keep = first - start, max(0, last + 1 - first)
        part = b"%d-%d" % (first, last) if self._to_keep else b"*"
        headers = without(headers, b"content-range", b"content-length", b"transfer-encoding")
        headers += [(b"Content-Range", b"bytes %s/%s" % (part, found[3])), (b"Content-Length", b"%d" % self._to_keep)]
        return 206 if self._to_keep else 416, headers

    def trim(self, data: bytes) -> bytes:
        kept = data[self._to_skip : self._to_skip + self._to_keep]
        self._to_skip, self._to_keep = max(0, self._to_skip - len(data)), self._to_keep - len(kept)
        return kept
