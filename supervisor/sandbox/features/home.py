"""The private home: the user's tools and settings at their real paths, and nothing else of theirs."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from policies.sandbox.reach import Copy, Rule
from policies.sandbox.tools import FILE_VARIABLES, INHERITED, OVERLAY_VARIABLES, TOOLS
from policies.world import World, expand
from supervisor.sandbox import pnpm_store
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Confinement, Feature
from supervisor.sandbox.programs import Programs
from supervisor.sandbox.settings_files import SettingsFiles
from supervisor.sandbox.tool_places import ToolPlaces
from supervisor.sandbox.user_scripts import filter_scripts, pinned_hooks

_OTHER_PEOPLES = ("/home", "/root", "/Users", "/mnt", "/media", "/Volumes")
_REMEDY = "--allow read:PATH"


class EmptyHome(Feature):
    """It comes first, so that every other feature opens things in it."""

    def apply(self, builder: ReachBuilder) -> None:
        home = builder.home
        for path in (builder.real.of(Path(each)) for each in _OTHER_PEOPLES if builder.kind(Path(each)) == "directory"):
            builder.rules[path] = Rule(path, "absent", "other users' homes and other disks are not there", _REMEDY)
        if home != Path("/"):
            builder.keep_links_to(builder.world.home, "your home")
            reason = "a seat's home holds only your tools, your settings and what is granted"
            builder.rules[home] = Rule(home, "home", reason, _REMEDY)


class Tools(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        world, programs = builder.world, Programs(builder)
        tops: dict[str, bool] = {}
        tools = [(name, tool, ToolPlaces(world, tool, tops)) for name, tool in TOOLS.items()]
        for name, tool, places in tools:
            places.follow_settings(builder)
            # Caches first, so that one among a tool's programs is not taken for an install.
            for what, listed in (("cache", tool.caches), ("install", tool.programs)):
                for path in places.of(listed):
                    if not programs.is_shared(builder.real.of(path)):
                        builder.show(path, f"your {name} {what}", "layered", holds_programs=what == "install")
        for directory in dict.fromkeys((world.variable("PATH") or os.defpath).split(":")):
            programs.add_on_path(expand(world, directory, world.cwd))
        for command in builder.contents.commands:
            programs.add_named_in(command, "the harness runs it")
        for path in builder.contents.programs:
            programs.add(path, "the harness runs it")

        settings = SettingsFiles(builder, programs)
        for name, tool, places in tools:
            for path in places.of(tool.settings):
                settings.add(path, name)
            for path in places.of(tool.emptied):
                _show_empty(builder, path, name)
            for path in map(builder.real.of, places.of(tool.databases)):
                around = builder.rule_around(path)
                if around.access == "layered":
                    databases = sorted({*around.databases, str(path.relative_to(around.path))})
                    builder.rules[around.path] = around._replace(databases=databases)
        for value in filter(None, map(world.variable, FILE_VARIABLES)):
            builder.show(expand(world, value, world.cwd), "one of your variables names it", only_file=True)
        for up in builder.workspace.parents:
            for name in INHERITED if not builder.is_visible(up) and builder.is_in_home(up) else ():
                settings.add(up / name, "project")
        for path in builder.contents.settings:
            settings.add(path, "harness")
        for path in programs.sourced:
            settings.add_file(path, "shell", "shell")
        programs.count_as_users(pinned_hooks(builder))
        programs.keep_whole(builder.contents.programs, builder.contents.footprint.login_helpers)
        filter_scripts(builder, programs.users_files(), settings.hidden)
        pnpm_store.name_store(builder)
        keep_mounts_out_of_overlays(builder)

    def variables(self, world: World, confinement: Confinement) -> Mapping[str, str]:
        if not confinement.has_private_home:
            return {}
        return {name: value for name, value in OVERLAY_VARIABLES.items() if not world.variable(name)}

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        if confinement.reach.rule_for(confinement.reach.home).access == "home":
            yield (
                "Your home directory has the user's toolchains, caches and settings, less secret values. Their other "
                "projects, documents and dotfiles are absent on purpose, and so are other disks: a missing file there "
                "may well exist outside. `--allow read:PATH` would show it."
            )
        if confinement.has_private_home:
            lasts = "is dropped at the end" if confinement.terms.read_only else "lasts for this repository's seats"
            yield (
                f"You can write there, but the user does not see it: it {lasts}, and a change to their settings lasts "
                "for this session. Save what the user should get in the workspace."
            )
            yield (
                "Make no git worktree or clone beside the workspace or elsewhere in the home, unless that path is open "
                "to you: the user gets no such directory. Make it inside the workspace."
            )


def _show_empty(builder: ReachBuilder, given: Path, tool: str) -> None:
    """An empty copy costs no mount, and there can be hundreds."""
    path = builder.real.of(given)
    if builder.kind(path) == "file" and builder.is_visible(path) and not builder.is_decided(path):
        builder.copies[path] = Copy(b"", 0o600)
        builder.rules[path] = Rule(path, "filtered", f"{tool} keeps private data there", _REMEDY)


def keep_mounts_out_of_overlays(builder: ReachBuilder) -> None:
    """The kernel refuses an overlay on a directory that has a mount beneath it, or that holds its own upper layer."""
    layered = [path for path, rule in builder.rules.items() if rule.access == "layered"]
    blockers = (*builder.world.mounts_beneath(layered), builder.real.of(builder.world.state))
    for path in layered:
        if any(path in each.parents for each in blockers):
            builder.rules[path] = builder.rules[path]._replace(access="read", remedy="--allow PATH")
