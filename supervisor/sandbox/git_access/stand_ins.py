"""The folder of small programs that a seat's git runs in place of ssh, its HTTP helper, gpg and parts of git-lfs.

Each starts `base.git_stand_ins`. No URL is rewritten, so `git remote -v` reads as it does outside.
"""

import contextlib
import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from policies.errors import BadInput
from policies.git_access.remotes import Remote, Settings, config_text, last
from policies.git_access.signing import literal_key, signer_in
from policies.world import World
from supervisor.base import channel, git_stand_ins
from supervisor.base.git_stand_ins.keeper import DEFAULT_KEY, TABLE
from supervisor.base.system import remove_tree
from supervisor.sandbox import git_settings
from supervisor.sandbox.git_access.survey import Survey
from supervisor.storage.atomic import make_private_directory, replace_entry, stage_name
from supervisor.storage.state import name_for

if TYPE_CHECKING:
    from supervisor.base.git_stand_ins.keeper import Table

_HTTP_HELPERS = ("git-remote-http", "git-remote-https")
_PUBLIC_FILES = ("gpg.ssh.allowedsignersfile", "gpg.ssh.revocationfile")


class StandIns:
    def __init__(
        self,
        world: World,
        survey: Survey,
        remotes: Sequence[Remote],
        withheld: Mapping[str, str],
        signing: Sequence[Settings],
        workspace: Path,
    ) -> None:
        self._world = world
        schemes = {each.partition(":")[0] for each in (*withheld, *(remote["addresses"][0] for remote in remotes))}
        self._has_ssh = "ssh" in schemes
        git_lfs = str(world.program("git-lfs") or "") if remotes and _uses_lfs(world, workspace) else ""
        exec_path = survey.git("--exec-path").rstrip("\n") if git_lfs or schemes - {"ssh"} else ""
        # git looks for its HTTP helper among its own programs first, so the seat gets a folder of links to those.
        # With no `git` among them, another git in the seat goes on running itself.
        self._links = [name for name in world.entries(Path(exec_path)) if name != "git"] if exec_path else []
        self._endpoints = list(dict.fromkeys(remote["lfs_endpoint"] for remote in remotes))
        self._signers = [(signer_in(settings), settings) for settings in signing]
        self._public = dict(self._public_files(signing))
        self._table: Table = {
            "remotes": {each: remote["addresses"][0] for remote in reversed(remotes) for each in remote["addresses"]},
            "withheld": dict(withheld),
            "exec_path": exec_path,
            "git_lfs": git_lfs,
            "lfs_endpoints": self._endpoints,
            "keys": {f"{signer.format} {self._as_passed(signer.key)}": signer.key for signer, _ in self._signers},
            "gnupg_home": world.variable("GNUPGHOME") or "",
            "public_files": list(self._public),
            "revocations": {
                self._path(last(each, _PUBLIC_FILES[0])): self._path(last(each, _PUBLIC_FILES[1])) for each in signing
            },
        }
        content = (self._table, self._links, self._endpoints, self._public, sys.executable, git_stand_ins.__file__)
        self.folder = world.state / "git" / name_for((*content, list(self._settings(Path()))))

    def _path(self, value: str) -> str:
        return str(git_settings.path_of(self._world, value, Path())) if value else ""

    def _as_passed(self, key: str) -> str:
        """What the signing program finds in its argument, or in the file that git makes for a literal key."""
        return literal_key(key) or (self._path(key) if key.startswith("~/") else key) or DEFAULT_KEY

    def _public_files(self, signing: Sequence[Settings]) -> Iterator[tuple[str, bytes]]:
        """The lists by which SSH signatures are verified, which often lie among the keys."""
        for path in {self._path(last(settings, key)) for settings in signing for key in _PUBLIC_FILES}:
            with contextlib.suppress(BadInput, OSError):
                data = self._world.read(Path(path)) if path.startswith("/") else None
                if data is not None and b"PRIVATE KEY" not in data:
                    yield path, data

    def _settings(self, folder: Path) -> Iterator[tuple[str, str]]:
        for number, endpoint in enumerate(self._endpoints):
            yield f"lfs.{endpoint}.standalonetransferagent", f"acompose-{number}"
            yield f"lfs.customtransfer.acompose-{number}.path", str(folder / "lfs")
            yield f"lfs.customtransfer.acompose-{number}.args", shlex.quote(endpoint)
        for kind in dict.fromkeys(signer.format for signer, _ in self._signers):
            yield f"gpg.{kind}.program", str(folder / f"sign-{kind}")
        if any(signer.format == "ssh" and last(each, "gpg.ssh.defaultkeycommand") for signer, each in self._signers):
            yield "gpg.ssh.defaultkeycommand", f"echo {DEFAULT_KEY}"

    def variables(self) -> dict[str, str]:
        variables = {"GIT_CONFIG_PARAMETERS": "'include.path={}'".format(f"{self.folder}/config".replace("'", r"'\''"))}
        if self._has_ssh:  # by its name git knows which options it takes
            variables["GIT_SSH_COMMAND"] = shlex.quote(f"{self.folder}/ssh")
        if self._links:
            variables["GIT_EXEC_PATH"] = f"{self.folder}/exec"
        return variables

    def store(self) -> None:
        if not self.folder.is_dir():
            staged = make_private_directory(self.folder.with_name(stage_name()))
            try:
                self._fill(staged)
                staged.rename(self.folder)
            except OSError:
                remove_tree(staged)
                if not self.folder.is_dir():  # else another launch was quicker
                    raise
        self._world.kind(self.folder)

    def _fill(self, staged: Path) -> None:
        (staged / "exec").mkdir()
        for name in set(self._links).difference(_HTTP_HELPERS):
            (staged / "exec" / name).symlink_to(f"{self._table['exec_path']}/{name}")
        start = [sys.executable, "-IS", str(Path(git_stand_ins.__file__).with_name("main.py")), str(self.folder)]
        signers = {f"sign-{signer.format}" for signer, _ in self._signers}
        for name in ("ssh", "lfs", *signers, *(f"exec/{helper}" for helper in _HTTP_HELPERS)):
            script = f'#!/bin/sh\nexec {shlex.join([*start, Path(name).name])} "$@"\n'
            replace_entry(staged / name, os.fsencode(script), 0o700)
        if real := self._table["git_lfs"]:
            ours = f'case $1 in lock|unlock|locks|pre-push) exec {shlex.join([*start, "git-lfs"])} "$@"; esac'
            script = f'#!/bin/sh\n{ours}\nexec {shlex.quote(real)} "$@"\n'
            replace_entry(staged / "exec/git-lfs", os.fsencode(script), 0o700)
        for number, data in enumerate(self._public.values()):
            replace_entry(staged / f"public-{number}", data, 0o600)
        replace_entry(staged / "config", os.fsencode(config_text(list(self._settings(self.folder)))), 0o600)
        replace_entry(staged / TABLE, channel.encode(self._table), 0o600)


def _uses_lfs(world: World, workspace: Path) -> bool:
    with contextlib.suppress(BadInput, OSError):
        return b"filter=lfs" in (world.read(workspace / ".gitattributes") or b"")
    return False
