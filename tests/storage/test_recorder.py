import os
from pathlib import Path

import pytest

from policies.errors import BadInput
from supervisor.base.proof import files_hold, still_true
from supervisor.storage.recorder import Recorder


@pytest.fixture
def world(tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/f").write_text("one")
    (tmp_path / "d/link").symlink_to("f")
    return Recorder({"HOME": str(tmp_path), "TOKEN": "hunter2"}, tmp_path)


def relink(directory):
    (directory / "link").unlink()
    (directory / "link").symlink_to("g")


CHANGES = {
    "same-size edit": (lambda w, d: w.read(d / "f"), lambda d: (d / "f").write_text("two")),
    "removal": (lambda w, d: w.read(d / "f"), lambda d: (d / "f").unlink()),
    "arrival": (lambda w, d: w.read(d / "g"), lambda d: (d / "g").touch()),
    "rename": (lambda w, d: w.entries(d), lambda d: (d / "f").rename(d / "g")),
    "new directory": (lambda w, d: w.entries(d / "g"), lambda d: (d / "g").mkdir()),
    "mode": (lambda w, d: (w.read(d / "f"), w.status(d / "f")), lambda d: (d / "f").chmod(0o755)),
    "link target": (lambda w, d: w.links(d, ("link",)), relink),
    "real path": (lambda w, d: w.resolve(d / "link"), relink),
    "output": (lambda w, d: w.wrote(d / "f", b"one"), lambda d: (d / "f").write_text("two")),
}


@pytest.mark.parametrize(("look", "change"), CHANGES.values(), ids=CHANGES)
def test_a_change_to_what_was_read_falsifies_the_proof(world, look, change):
    look(world, world.cwd / "d")
    proof = world.seal()
    assert still_true(proof, world.env)

    change(world.cwd / "d")

    assert not still_true(proof, world.env)


def test_a_change_between_reading_and_sealing_falsifies_the_proof(world):
    world.read(world.cwd / "d/f")
    (world.cwd / "d/f").write_text("two")

    assert not still_true(world.seal(), world.env)


def test_rewriting_the_same_content_keeps_the_proof(world):
    world.read(world.cwd / "d/f")
    world.entries(world.cwd / "d", ignore=("tmp",))
    proof = world.seal()

    (world.cwd / "d/f").write_text("one")
    (world.cwd / "d/tmp.1").touch()

    assert still_true(proof, world.env)


def test_variables_are_kept_by_digest(world):
    world.variable("TOKEN")
    proof = world.seal()

    assert "hunter2" not in repr(proof)
    assert not still_true(proof, {"TOKEN": "other"})


def test_a_fifo_is_refused_without_blocking(world):
    os.mkfifo(world.cwd / "fifo")

    with pytest.raises(BadInput, match="not a regular file"):
        world.read(world.cwd / "fifo")


def test_a_proof_of_many_missing_names_or_of_a_plain_directory_sees_a_change(tmp_path):
    world = Recorder({"HOME": str(tmp_path)}, Path("/"))
    (tmp_path / "plain").mkdir()
    for name in (*(f"Name{number}" for number in range(20)), "plain"):
        world.kind(world.resolve(tmp_path / name))
    sealed = world.seal()
    (tmp_path / "unrelated").mkdir()
    assert not sealed["missing"] and files_hold(sealed)

    (tmp_path / "Name7").touch()
    assert not files_hold(sealed)
    (tmp_path / "Name7").unlink()
    (tmp_path / "plain").rmdir()
    (tmp_path / "plain").symlink_to("unrelated")
    assert not files_hold(sealed)
