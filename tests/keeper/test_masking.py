import base64
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.errors import Failure
from supervisor.keeper.proxy.masking import Mask, UnpackingMask, WatchingMask, spellings
from supervisor.keeper.proxy.ranges import WidenedRange
from supervisor.keeper.proxy.streams import CHUNK

SECRET = b"aab/aab+c?de"
SECRETS = spellings(SECRET)
BODIES = st.lists(st.sampled_from([*sorted(SECRETS), b"a", b"aab/", b"\n", b"x"]), max_size=8).map(b"".join)
SIZES = st.integers(1, 40)


def through(mask, data, size):
    pieces = [piece for at in range(0, len(data), size) for piece in mask.feed(data[at : at + size])]
    return b"".join(pieces) + mask.finish()


@given(BODIES, SIZES)
def test_no_way_of_cutting_a_body_gets_a_secret_through_or_changes_the_rest(body, size):
    packed = gzip.compress(body[:5]) + gzip.compress(body[5:])

    for masked in (through(Mask(SECRETS), body, size), through(UnpackingMask(SECRETS), packed, size)):
        assert not any(secret in masked for secret in SECRETS)
        assert all(byte in (original, ord("*")) for byte, original in zip(masked, body, strict=True))
        assert masked == body or any(secret in body for secret in SECRETS)


@given(st.binary(max_size=5), st.binary(max_size=5))
def test_a_secret_is_found_anywhere_in_base64(before, after):
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        assert b"*" * 14 in Mask(SECRETS).whole(encode(before + SECRET + after))


def test_only_the_possible_start_of_a_secret_is_held_back():
    assert list(Mask(SECRETS).feed(b"data: one\n\n")) == [b"data: one\n\n"]
    assert list(Mask(SECRETS).feed(b"then aab/")) == [b"then "]


@given(BODIES, SIZES)
def test_a_file_that_stays_compressed_arrives_unchanged_or_not_at_all(body, size):
    packed = gzip.compress(body)

    if any(secret in body for secret in SECRETS):
        with pytest.raises(Failure, match="holds a token"):
            through(WatchingMask(SECRETS), packed, size)
    else:
        assert through(WatchingMask(SECRETS), packed, size) == packed


def test_much_that_is_packed_small_comes_in_pieces_and_a_cut_file_is_no_whole_one():
    packed = gzip.compress(bytes(5 << 20))

    sizes = list(map(len, UnpackingMask(SECRETS).feed(packed)))

    assert (sum(sizes), max(sizes)) == (5 << 20, CHUNK)
    with pytest.raises(Failure, match="too early"):
        through(UnpackingMask(SECRETS), packed[:-3], 9000)


def sliced(header, length):
    first, last = (int(each) if each else None for each in header.removeprefix(b"bytes=").split(b"-"))
    return (
        range(length)[max(0, length - last) :]
        if first is None
        else range(length)[first : None if last is None else last + 1]
    )


@given(st.integers(0, 45), st.integers(0, 45), st.sampled_from([b"%d-%d", b"%d-%.0a", b"%.0a-%d"]), SIZES)
def test_a_range_is_the_same_part_of_the_masked_file(first, more, form, size):
    body, header = b"0123456789" + SECRET + b"0123456789", b"bytes=" + form % (first, first + more)
    widened = WidenedRange.of(header, max(map(len, SECRETS)))
    if not (served := sliced(widened.header(), len(body))):
        return

    status, _ = widened.narrowed([(b"Content-Range", b"bytes %d-%d/%d" % (served[0], served[-1], len(body)))])
    masked = through(Mask(SECRETS), body[served[0] : served[-1] + 1], size)

    expected = bytes(Mask(SECRETS).whole(body)[at] for at in sliced(header, len(body)))
    assert b"".join(widened.trim(masked[at : at + size]) for at in range(0, len(masked), size)) == expected
    assert status == (206 if expected else 416)
