"""The remotes and signing keys of a workspace's repositories, by the user's own settings."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict

from policies.errors import BadInput
from policies.formats.git_files import HEADER, parse_config
from policies.git_access.remotes import Remote, Settings, is_wanted, remotes_in, submodules_in
from supervisor.base.users_programs import environment_outside, leads_into
from supervisor.sandbox import git_settings
from supervisor.sandbox.git_access.provenance import Provenance, Source
from supervisor.sandbox.git_rules import git_directories
from supervisor.sandbox.real_paths import RealPaths
from supervisor.storage.recorder import Recorder

_PATIENCE_SECONDS = 5
_SCOPES = ("system", "global", "local", "worktree", "command")
_OF_ONE_REPOSITORY = ("local", "worktree")
_CHOOSING_CONFIGS = (
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT"),
    *("XDG_CONFIG_HOME", "GIT_EXEC_PATH"),
)
# git and git-lfs take only these from a project's files.
_CHECKED_IN = {".gitmodules": ("submodule.",), ".lfsconfig": ("lfs.url", "lfs.pushurl")}


class SurveyedRepository(TypedDict):
    settings: Settings
    remotes: list[Remote]


class Survey:
    def __init__(self, world: Recorder, writable: Sequence[Path], provenance: Provenance) -> None:
        self._world = world
        self._provenance = provenance
        places = list(map(str, writable))
        env = environment_outside(world.env, places)
        numbered = [name for name in env if name.startswith(("GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"))]
        chosen = [name for name in (*_CHOOSING_CONFIGS, *numbered) if world.variable(name)]
        self._env = {name: env[name] for name in ("HOME", "PATH", *chosen) if name in env}
        program = shutil.which("git", path=env.get("PATH", os.defpath))
        self.program = program if program and not leads_into(program, places) else ""

    def git(self, *words: str) -> str:
        """Only for commands that read settings and run nothing."""
        try:
            done = subprocess.run(
                [self.program, *words],
                env=self._env,
                cwd="/",
                input=b"",
                capture_output=True,
                timeout=_PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise BadInput("git took too long to read its settings") from None
        if done.returncode:
            raise BadInput(f"git cannot read its settings (status {done.returncode}); see git config --list")
        return os.fsdecode(done.stdout)

    def of_all(self, checkouts: Sequence[Path]) -> list[SurveyedRepository]:
        return [each for checkout in checkouts for each in self._repositories(checkout)] if self.program else []

    def _repositories(self, checkout: Path) -> Iterator[SurveyedRepository]:
        """The checkout's own first, and then its submodules'."""
        found = git_directories(self._world, RealPaths(self._world), checkout)
        if not found:
            return
        own, common = found
        scopes = {source.name[1]: self._provenance.users_own(source) for source in self._scopes(own, common)}
        general = [each for scope in _SCOPES if scope not in _OF_ONE_REPOSITORY for each in scopes[scope]]
        settings = [*self._checked_in(checkout, common), *(each for scope in _SCOPES for each in scopes[scope])]
        modules = [[*general, *self._of_module(config)] for config in self._module_configs(own / "modules")]
        for each in (settings, *modules):
            yield {"settings": each, "remotes": list(remotes_in(each))}
        listed = [remote for each in (settings, *modules) for remote in submodules_in(each, general)]
        if listed:
            yield {"settings": general, "remotes": listed}

    def _scopes(self, own: Path, common: Path) -> Iterator[Source]:
        """git itself evaluates `includeIf`."""
        fields = self.git(f"--git-dir={own}", "config", "--list", "--null", "--show-scope", "--show-origin").split("\0")
        # A seat's `commondir` can send git to another repository's config, so this one is always among the files.
        files: dict[str, list[Path]] = {scope: [common / "config"] * (scope == "local") for scope in _SCOPES}
        settings: dict[str, list[list[str]]] = {scope: [] for scope in _SCOPES}
        for scope, origin, entry in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
            scope = scope if scope in _SCOPES else "system"  # Apple's git has one more
            key, has_value, value = entry.partition("\n")
            if origin.startswith("file:") and (file := Path("/", origin.removeprefix("file:"))) not in files[scope]:
                files[scope].append(file)
            if is_wanted(key):
                settings[scope].append([key, value if has_value else "true"])
        for file in (*files["system"], *files["command"]):  # the sandbox's rules have read the others
            self._world.modified(file)
        for part in ("name", "email"):  # by these git chooses a GPG key
            if given := self._world.variable(f"GIT_COMMITTER_{part.upper()}"):
                settings["command"].append([f"committer.{part}", given])
        for scope in _SCOPES:
            yield Source((str(own if scope == "worktree" else common), scope), files[scope], settings[scope])

    def _checked_in(self, checkout: Path, common: Path) -> Iterator[Sequence[str]]:
        for name, keys in _CHECKED_IN.items():
            # An absent one is not recorded, since it would cost every launch of every repository a `stat`.
            if os.path.lexists(checkout / name):
                settings = [each for each in self._parsed(checkout / name) if each[0].startswith(keys)]
                source = Source((str(common), name), [checkout / name, common / "config"], settings, is_checked_in=True)
                yield from self._provenance.users_own(source)

    def _module_configs(self, directory: Path) -> Iterator[Path]:
        """A submodule's name may hold slashes, and it may have submodules of its own."""
        for name, kind in self._world.entries(directory).items():
            if kind == "directory" and self._world.kind(directory / name / "config") == "file":
                yield directory / name / "config"
                yield from self._module_configs(directory / name / "modules")
            elif kind == "directory":
                yield from self._module_configs(directory / name)

    def _of_module(self, config: Path) -> Settings:
        """Read without git, since there can be hundreds."""
        return self._provenance.users_own(Source((str(config.parent), "module"), [config], self._parsed(config)))

    def _parsed(self, file: Path) -> Settings:
        settings = []
        for each in parse_config(git_settings.of_repository(self._world, file)):
            key = os.fsdecode(b".".join(filter(None, (each.section, each.subsection, each.key))))
            if each.key not in (b"", HEADER) and is_wanted(key):
                settings.append([key, "true" if each.value is None else os.fsdecode(each.value)])
        return settings
