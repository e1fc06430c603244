"""The one way to read files and variables.

A plan is true for as long as everything read through its `World` is unchanged. So code that a launch
can reach never calls `open`, `os.environ`, `Path.exists` or `Path.home` for something it decides on.
Each distinct path costs every warm launch a `stat`: read what you need and no more.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

Kind = Literal["absent", "file", "directory", "other"]
EntryKind = Literal["file", "directory", "link", "other"]

MAX_FILE_BYTES = 16 << 20


class World(Protocol):
    home: Path
    """The user's real home, also inside a seat."""
    state: Path
    """`~/.agent-compose`."""
    cwd: Path

    def variable(self, name: str) -> str | None:
        """A variable as the user set it: a parent seat's changes are undone."""

    def program(self, name: str) -> Path | None:
        """The first of that name on PATH."""

    def kind(self, path: Path) -> Kind:
        """What is at `path`, following links."""

    def status(self, path: Path) -> tuple[int, int] | None:
        """The owner's uid and the permission bits, or None if absent."""

    def modified(self, path: Path) -> int:
        """When it was last written, in nanoseconds. 0 if absent."""

    def urls_with_user(self, log: Path) -> int:
        """How many URLs in a reflog have an `@`, and so may hold a login. Other lines may come and go."""

    def read(self, path: Path, limit: int = MAX_FILE_BYTES) -> bytes | None:
        """A regular file's bytes, or None if absent. Anything else, or more than `limit`, is `BadInput`."""

    def entries(self, directory: Path, ignore: tuple[str, ...] = ()) -> dict[str, EntryKind]:
        """A directory's entries, sorted, less names that start with one of `ignore`. Empty if absent."""

    def folders_starting(self, directory: Path, starts: tuple[str, ...]) -> list[str]:
        """The directories in one whose names start with one of `starts`, sorted. Other entries may come and go."""

    def checkouts_beneath(self, top: Path) -> list[Path]:
        """The directories beneath `top` that hold a `.git`. A warm launch takes a `stat` of each that was searched."""

    def links(self, directory: Path, names: tuple[str, ...]) -> tuple[str | None, ...]:
        """The target of each of these entries; None where it is not a link. One `stat` covers them all."""

    def link(self, place: Path) -> str | None:
        """The target of a link in a real directory, or None if there is no link."""

    def resolve(self, path: Path) -> Path:
        """The real path. Each part of it that no other path shares costs a warm launch a `stat`."""

    def kernel_setting(self, path: Path) -> str:
        """A value in /proc/sys, or "absent". A warm launch reads it again, since such a file's times never move."""

    def mounts_beneath(self, directories: Sequence[Path]) -> list[Path]:
        """The places of the mounts beneath `directories`."""

    def second_mounts(self, home: Path, paths: Sequence[Path]) -> tuple[dict[Path, list[Path]], list[Path]]:
        """Where else `home` or a part of it, each mount in it and each of `paths` shows; and Windows's drives."""

    def wrote(self, path: Path, data: bytes) -> None:
        """Note an output: the plan holds only while `path` holds `data`."""

    def forget(self, *trees: Path) -> None:
        """Drop what was read at and beneath paths that we have since changed ourselves."""

    def distrust(self) -> None:
        """Something was decided on what cannot be recorded (a command's output): store no plan."""

    def unrecorded(self) -> "World":
        """The same world, for state that is no input, such as files a harness rewrites on every run."""


def expand(world: World, text: str, base: Path) -> Path:
    """Read a path as people type it: absolute, `~/...`, or relative to `base`."""
    path = world.home / text[2:].lstrip("/") if text == "~" or text.startswith("~/") else base / text
    return Path(os.path.normpath(path))


def directory_from(world: World, variable: str, default: str) -> Path:
    """The directory that `variable` names, else `default` beneath the home."""
    value = world.variable(variable)
    return expand(world, value, world.cwd) if value else world.home / default


def abbreviate(world: World, path: Path) -> str:
    """Write a path for people, with `~` for the home."""
    return f"~/{path.relative_to(world.home)}" if path.is_relative_to(world.home) else str(path)


def repository_root(world: World) -> Path | None:
    """The top of the git checkout or linked worktree around the working directory."""
    return next((up for up in (world.cwd, *world.cwd.parents) if world.kind(up / ".git") != "absent"), None)


def workspace_of(world: World) -> Path:
    """Where a seat that is started in the working directory works."""
    root = repository_root(world)
    # People keep dotfiles in a repository at the top of their home.
    return root if root and not world.home.is_relative_to(root) else world.cwd
