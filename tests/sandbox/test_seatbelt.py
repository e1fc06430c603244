"""The profile's text only: Seatbelt itself needs macOS."""

from pathlib import Path

from policies.sandbox.reach import Reach, Rule
from supervisor.sandbox.seatbelt.plan import Seatbelt


def profile(**accesses):
    rules = {Path(path): Rule(Path(path), access, "") for path, access in accesses.items()}
    return Seatbelt().spec(Reach(Path("/w"), rules, {}, (), None), nested=False)["details"]


def test_a_path_cannot_end_its_string():
    assert r'(subpath "/w/a\\\")) (allow default")' in profile(**{'/w/a\\")) (allow default': "write"})


def test_a_deeper_rule_comes_later_and_reopens_by_the_same_operations():
    text = profile(**{"/s/homes/mine": "write", "/s/homes": "hidden"})

    denied = text.index('(deny file-read-data file-write* (subpath "/s/homes"))')
    assert denied < text.index('(allow file-read-data file-write* (subpath "/s/homes/mine"))')


def test_no_parent_of_a_pin_can_be_renamed():
    text = profile(**{"/w": "write", "/w/.git/hooks": "pinned"})

    assert all(f'(deny file-write-unlink (literal "{path}"))' in text for path in ("/w", "/w/.git"))
