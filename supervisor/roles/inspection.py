"""Explaining a bundle from its trace, and comparing two."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from policies.errors import Failure, did_you_mean
from policies.roles.composition import Decision
from policies.world import World
from supervisor.roles.manifests import TRACE, Manifest, Trace, read_document

MAX_EXCLUDED_SHOWN = 3


class Difference(NamedTuple):
    subject: str
    before: str | None
    after: str | None


def decisions_of(world: World, directory: Path, subject: str | None = None) -> list[Decision]:
    """Every decision, or those about `subject`: `skill:lint`, or just `lint`."""
    decisions = read_document(world, world.cwd / directory, Trace).decisions
    if subject is None:
        return list(decisions)
    found = [each for each in decisions if subject.lower() in map(str.lower, _names(each))]
    if not found:
        hint = did_you_mean(subject, (name for each in decisions for name in _names(each)))
        raise Failure(f"nothing was decided about {subject!r}{hint}; `describe --all` lists what was")
    return found


def decision_tree(decisions: list[Decision], everything: bool) -> list[str]:
    """Lines, by source. A long run of exclusions is one line unless `everything` is wanted."""
    by_source: dict[str, list[Decision]] = defaultdict(list)
    for decision in decisions:
        by_source[decision.source].append(decision)
    lines = []
    for source, made in by_source.items():
        excluded = sum(each.outcome == "excluded" for each in made)
        folded = excluded > MAX_EXCLUDED_SHOWN and not everything
        items = [
            f"{each.outcome:<9} {each.subject}: {each.reason}"
            for each in made
            if not (folded and each.outcome == "excluded")
        ]
        if folded:
            items.append(f"excluded  {excluded} more (--all lists them)")
        lines += [source, *(f"├─ {item}" for item in items[:-1]), f"└─ {items[-1]}"]
    return lines


def differences(world: World, left: Path, right: Path) -> list[Difference]:
    before, after = _facts(world, world.cwd / left), _facts(world, world.cwd / right)
    subjects = sorted(before.keys() | after.keys())
    return [
        Difference(each, before.get(each), after.get(each)) for each in subjects if before.get(each) != after.get(each)
    ]


def _names(decision: Decision) -> tuple[str, str]:
    return decision.subject, decision.subject.split(":", 1)[-1]


def _facts(world: World, directory: Path) -> dict[str, str]:
    """What a bundle's manifest and trace say of each subject."""
    manifest = read_document(world, directory, Manifest)
    facts: dict[str, list[str]] = defaultdict(list)
    for decision in decisions_of(world, directory):
        facts[decision.subject].append(f"{decision.outcome} from {decision.source}")
    for entry in manifest.content:
        facts[entry.id].append(_short(entry.digest))
    for path, digest in manifest.files.items():
        if "/" not in path and path != TRACE:
            facts[path].append(_short(digest))
    facts["model-tier"].append(manifest.model_tier)
    facts["delivery"].append(manifest.delivery.mode)
    return {subject: ", ".join(said) for subject, said in facts.items()}


def _short(digest: str) -> str:
    return digest.removeprefix("sha256:")[:12]
