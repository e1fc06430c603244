"""What a repository's files mean in a checkpoint.

git is asked in a directory of our own, into which only refs and the index are copied. So no setting, hook or attribute
of the checkout can act. Objects are read where they are.
"""

import hashlib
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from policies.errors import Failure
from supervisor.base.system import decode, encode
from supervisor.base.users_programs import environment_outside, leads_into
from supervisor.checkpoints.selection import is_sha256
from supervisor.checkpoints.store import DIGEST, MODE, is_kept
from supervisor.checkpoints.trees import CheckpointTree, is_folder

if TYPE_CHECKING:
    from supervisor.checkpoints.store import Entry

REF_FILES = ("HEAD", "refs", "packed-refs", "logs", "reftable", "shallow")
STASH = "refs/stash"
SYMBOLIC = "ref: "
_IN_REFTABLE = "ref: refs/heads/.invalid"
_PATIENCE_SECONDS = 30
_CONFIG = (
    "[core]\nrepositoryformatversion = 1\nbare = true\ncommitGraph = false\nlogAllRefUpdates = true\n[extensions]\n"
)


class GitFailed(Failure):
    pass


class Git:
    """Use it in a `with`. `program` is None on a machine without git."""

    def __init__(self, env: Mapping[str, str], workspace: str) -> None:
        # A seat can put a `git` in `.venv/bin`, which may be on PATH.
        self._path = environment_outside({"PATH": env.get("PATH", os.defpath)}, [workspace]).get("PATH", "")
        found = shutil.which("git", path=self._path)
        self.program = found if found and not leads_into(found, [workspace]) else None
        self._scratch: str | None = None
        self.view = cache(self._view)

    def __enter__(self) -> "Git":
        return self

    def __exit__(self, *error: object) -> None:
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _view(self, tree: CheckpointTree, common: str, own: str) -> "GitView":
        return GitView(self, tree, common, own)

    def new_directory(self, tree: CheckpointTree) -> Path:
        """Among the store's objects no seat can reach it, and a sweep removes what a kill leaves."""
        self._scratch = self._scratch or tempfile.mkdtemp(prefix=".", dir=tree.store.objects)
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def run(self, directory: Path, *args: str, given: Iterable[str] = ()) -> str:
        if not self.program:
            raise GitFailed("git is not installed")
        env = {"PATH": self._path, "HOME": str(directory), "GIT_DIR": str(directory), "GIT_CONFIG_NOSYSTEM": "1"}
        env |= {"GIT_REF_PARANOIA": "1", "GIT_NO_REPLACE_OBJECTS": "1", "LC_ALL": "C"}
        env |= {"GIT_COMMITTER_NAME": "acompose", "GIT_COMMITTER_EMAIL": "acompose@localhost"}
        lines = encode("".join(f"{line}\n" for line in given))
        try:
            done = subprocess.run(
                [self.program, *args],
                cwd=directory,
                env=env,
                input=lines,
                capture_output=True,
                timeout=_PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise GitFailed(f"git {args[0]} did not end") from None
        if done.returncode:
            last_line = decode(done.stderr).strip().split("\n")[-1]
            raise GitFailed(f"git {args[0]} failed: {last_line}")
        return decode(done.stdout)


class GitView:
    """The git directory `own` as a checkpoint has it. `common` has its objects and its config."""

    def __init__(self, git: Git, tree: CheckpointTree, common: str, own: str) -> None:
        self._git, self._tree, self._common, self._own = git, tree, common, own
        self.has_reftable = is_folder(tree.at(f"{own}/reftable"))
        self.directory: Path | None = None
        self.refs, self.head = cache(self._refs), cache(self._head)
        self.staged, self.stash = cache(self._staged), cache(self._stash)

    def run(self, *args: str, given: Iterable[str] = ()) -> str:
        self.directory = self.directory or self._lay_out()
        return self._git.run(self.directory, *args, given=given)

    def _lay_out(self) -> Path:
        directory, tree = self._git.new_directory(self._tree), self._tree
        for name, top in tree.inside(tree.at(self._own)).items():
            if name in (*REF_FILES, "index") or name.startswith("sharedindex."):
                for path, entry in tree.walk(name, top):
                    if is_folder(entry):
                        (directory / path).mkdir()
                    elif stat.S_ISREG(entry[MODE]) and is_kept(entry):
                        (directory / path).write_bytes(tree.store.read(entry[DIGEST]))
        (directory / "objects/info").mkdir(parents=True)
        (directory / "objects/info/alternates").write_bytes(encode(f"{self._common}/objects\n"))
        if not (directory / "refs").exists():
            (directory / "refs").mkdir()
        config = _CONFIG + "refstorage = reftable\n" * self.has_reftable
        (directory / "config").write_text(
            config + "objectformat = sha256\n" * is_sha256(tree.read(f"{self._common}/config"))
        )
        return directory

    def ref_files(self) -> "dict[str, Entry]":
        """Store the refs as `run` has left them, by their paths in the real git directory."""
        assert self.directory
        found: dict[str, Entry] = {}
        for top in (self.directory / name for name in REF_FILES):
            for path in (top, *top.rglob("*")) if top.exists() else ():
                real = f"{self._own}/{path.relative_to(self.directory)}"
                mode = (
                    was[MODE]
                    if (was := self._tree.at(real)) and is_folder(was) == path.is_dir()
                    else path.stat().st_mode
                )
                data = b"" if path.is_dir() else path.read_bytes()
                found[real] = mode, len(data), self._tree.store.put(data), ""
        return found

    def _refs(self) -> dict[str, str]:
        """Each ref's object, or `ref: ` and a name. The stash has the objects of all its entries, newest first."""
        rows = [
            line.split(" ")
            for line in self.run("for-each-ref", "--format=%(refname) %(objectname) %(symref)").split("\n")
        ]
        refs = {name: SYMBOLIC + target if target else value for name, value, target in rows[:-1]}
        if STASH in refs and self.stash():
            refs[STASH] = " ".join(value for value, _ in self.stash())
        return refs | {"HEAD": self.head()}

    def _stash(self) -> list[tuple[str, str]]:
        try:
            lines = self.run("log", "--walk-reflogs", "--format=%H %gs", STASH, "--").split("\n")[:-1]
        except GitFailed:
            return []
        return [line.partition(" ")[::2] for line in lines]

    def _head(self) -> str:
        text = decode(self._tree.read(f"{self._own}/HEAD")).strip()
        if text != _IN_REFTABLE:
            return text
        try:
            return SYMBOLIC + self.run("symbolic-ref", "HEAD").strip()
        except GitFailed:
            try:
                return self.run("rev-parse", "HEAD").strip()
            except GitFailed:
                return text

    def _staged(self) -> object:
        """What the index says, without the dates that every `git status` renews."""
        if not (entry := self._tree.at(f"{self._own}/index")):
            return ""
        try:
            return self.run("ls-files", "--stage", "-v", "-z")
        except GitFailed:
            return entry

    def ids(self, names: Iterable[str]) -> dict[str, str]:
        """The object of each name that has one, such as an id or `COMMIT:PATH`."""
        names = [name for name in names if "\n" not in name]
        lines = self.run("cat-file", "--batch-check", given=names).split("\n") if names else []
        return {name: line.split()[0] for name, line in zip(names, lines, strict=False) if line[-1:].isdecimal()}

    def blob_id(self, entry: "Entry | None") -> str | None:
        """What git calls this content. It is None for no file, and empty for what cannot be a blob."""
        if not entry or stat.S_ISDIR(entry[MODE]) or not is_kept(entry):
            return "" if entry else None
        data = self._tree.store.read(entry[DIGEST])
        kind = "sha256" if is_sha256(self._tree.read(f"{self._common}/config")) else "sha1"
        return hashlib.new(kind, b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()

    def commits(self, tips: Iterable[str], known: Iterable[str]) -> list[tuple[str, str]]:
        """The id and subject of each that only `tips` lead to, newest first."""
        if not (tips := list(tips)):
            return []
        try:
            text = self.run(
                "log", "--ignore-missing", "--format=%H %s", "--stdin", given=[*tips, *(f"^{each}" for each in known)]
            )
        except GitFailed:
            return []
        return [line.partition(" ")[::2] for line in text.split("\n")[:-1]]
