"""Throwaway writes in the ignored directories of a read-only workspace, so that its seat can build and test."""

from collections.abc import Iterator
from pathlib import Path

from policies.sandbox.reach import Rule
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Confinement, Feature

# Each costs every launch a mount.
_MAX_DIRECTORIES = 100
_MAX_FOR_BYTECODE = 20  # Python runs as well without them
_MAX_NAMED = 12


class BuildOutput(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        if not builder.terms.read_only:
            return
        from supervisor.sandbox.ignored_directories import ignored_directories  # other seats do not wait for it

        # A change to settings has to fail, and not seem to work.
        settings = {".oxagen", *(Path(each).parts[0] for each in builder.project_settings)}
        found = [
            each for each in ignored_directories(builder.world, builder.workspace) if each.path.name not in settings
        ]
        found.sort(key=lambda each: not each.exists)
        bytecode = [each for each in found if each.path.name == "__pycache__"]
        others = [each for each in found if each.path.name != "__pycache__"]
        reason = "git ignores it, so it takes writes, which are dropped when the seat ends"
        for path, exists, kept in (*others[:_MAX_DIRECTORIES], *bytecode[:_MAX_FOR_BYTECODE]):
            is_as_found = builder.kind(path) == ("directory" if exists else "absent") and builder.real.of(path) == path
            if is_as_found and builder.rule_around(path).path == builder.workspace:
                rule = Rule(path, "layered", reason, "--allow PATH", is_throwaway=True)
                builder.rules[path] = rule if exists else rule._replace(absent="directory")
                for file in kept:
                    if builder.rule_around(file).path == path:
                        builder.rules[file] = Rule(file, "read", "this seat's workspace is read-only")

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        reach = confinement.reach
        if not confinement.terms.read_only:
            return
        places = [str(path.relative_to(reach.workspace)) for path in reach.throwaway_in_workspace()]
        if places:
            places.sort(key=lambda place: (place.endswith("__pycache__"), place.count("/"), place))
            more = f" and {len(places) - _MAX_NAMED} more" if len(places) > _MAX_NAMED else ""
            yield (
                "So that you can build and test, directories that git ignores take writes: "
                f"{', '.join(map(repr, places[:_MAX_NAMED]))}{more}. Only you see those writes, and they are dropped "
                "at the end. You can empty such a directory, but not remove it. Send any other output to your "
                "temporary directory."
            )
        else:
            yield "No directory in the workspace takes writes, so build in a copy of it in your temporary directory."
