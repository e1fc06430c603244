"""What somebody asked to hide: `launch.sandbox.hide`. `variables` applies the entries that are `$NAME`."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import filterfalse
from pathlib import Path

from policies.config.launch_policy import LaunchPolicy
from policies.formats.typed_lists import hidden_by, path_fault, spelling, variable_in
from policies.sandbox.reach import ReachRules
from policies.sandbox.terms import Terms
from policies.world import World, expand
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Confinement, Feature
from supervisor.sandbox.real_paths import is_shut

_NOT_SEARCHED = (".git", "node_modules")


class Hides(Feature):
    def merge(self, terms: Terms, policy: LaunchPolicy, role: ReachRules, parent: Terms | None) -> Terms:
        if terms.mode == "off":
            return terms
        own = [pattern for entry in (*policy.rules.sandbox.hide, *role.hide) for pattern in hidden_by(entry)]
        notices = [
            f"the role's hide {entry!r} {cause}; {spelling(entry, is_pattern=True)}"
            for entry in role.hide
            if (cause := path_fault(entry))
        ]
        hide = tuple(dict.fromkeys((*own, *(parent.hide if parent else ()))))
        return terms._replace(hide=hide, notices=(*terms.notices, *notices))

    def apply(self, builder: ReachBuilder) -> None:
        hide_in(builder, builder.workspace)

    def for_the_model(self, confinement: Confinement) -> list[str]:
        return [f"Also hidden: {', '.join(confinement.terms.hide)}."] if confinement.terms.hide else []

    def card_rows(self, confinement: Confinement) -> list[tuple[str, str]]:
        return [("hidden", ", ".join(confinement.terms.hide))] if confinement.terms.hide else []


def hide_in(builder: ReachBuilder, checkout: Path) -> None:
    """Apply the patterns, the relative ones from the top of `checkout`."""
    for pattern in filterfalse(variable_in, builder.terms.hide):
        whole = expand(builder.world, pattern, checkout)
        base = checkout if whole.is_relative_to(checkout) else Path("/")
        paths = _matches(builder.world, base, whole.relative_to(base).parts)
        builder.hide(paths, f"hide: {pattern}", "a change to that rule", explicit=True)


def _matches(world: World, base: Path, parts: tuple[str, ...]) -> Iterator[Path]:
    if not parts:
        yield base
    elif parts[0] == "**":
        yield from _matches(world, base, parts[1:])
        for name, kind in world.entries(base).items():
            if kind == "directory" and name not in _NOT_SEARCHED and not is_shut(world, base / name):
                yield from _matches(world, base / name, parts)
    elif set(parts[0]) & set("*?["):
        for name in world.entries(base):
            if fnmatchcase(name, parts[0]):
                yield from _matches(world, base / name, parts[1:])
    else:
        yield from _matches(world, base / parts[0], parts[1:])
