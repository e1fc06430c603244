"""The reach of a seat's MCP servers: the seat's own, less its harness, with each server's grants, code and layer."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from policies.sandbox.reach import Reach
from policies.sandbox.terms import Terms
from supervisor.sandbox import resolution
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.home import keep_mounts_out_of_overlays
from supervisor.sandbox.layers import SERVER_MARK
from supervisor.sandbox.programs import Programs
from supervisor.sandbox.settings_files import SettingsFiles
from supervisor.storage.state import name_for

_RUNS_IT = "the MCP server runs it"


class ServerCode(NamedTuple):
    programs: Iterable[Path]
    projects: Iterable[Path]
    """Directories of its code and dependencies, in which its runner may write."""
    scripts: Iterable[str]
    """What it gives to a shell."""


class ServerReaches:
    """The features run once for each set of grants. Most servers have none, and differ only in their code."""

    def __init__(self, empty: ReachBuilder) -> None:
        self._empty = empty
        self._shared: dict[frozenset[str], tuple[ReachBuilder, Reach]] = {}

    def of(self, name: str, terms: Terms, code: ServerCode, *, avoids_workspace: bool) -> Reach:
        grants = frozenset(terms.allow)
        if grants not in self._shared:
            made = resolution.with_features(self._empty.afresh(terms))
            self._shared[grants] = made, resolution.reach_of(made)
        shared, reach = self._shared[grants]
        builder = shared.fork()
        _show(builder, code)
        if builder.rules != shared.rules:
            keep_mounts_out_of_overlays(builder)
            reach = resolution.reach_of(builder)
        if avoids_workspace:  # a child writes the hooks and config of its private git directory
            reach = reach._replace(private_git=None)
        assert reach.layer
        # A server that ran a seat's code may have a poisoned layer, so it gets a new one when it is given a secret.
        kind = name_for((name, avoids_workspace, terms.read_only))[:8]
        label = "".join(each if each.isalnum() else "-" for each in name)[:30]
        layer = reach.layer.with_name(f"{reach.layer.name}{SERVER_MARK}{label}-{kind}")
        return reach._replace(layer=layer, always_keeps_writes=True)


def _show(builder: ReachBuilder, code: ServerCode) -> None:
    programs = Programs(builder)
    for path in code.projects:
        if builder.show(path, "the MCP server's code is there", "layered", holds_programs=True):
            programs.add(path / ".venv/bin/python", _RUNS_IT)
    for script in code.scripts:
        programs.add_named_in(script, _RUNS_IT)
    for path in code.programs:
        programs.add(path, _RUNS_IT)
    settings = SettingsFiles(builder, programs)
    for path in programs.sourced:
        settings.add_file(path, "shell", "shell")
