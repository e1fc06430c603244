"""The verbs that build, pack and inspect a bundle."""

from pathlib import Path

import click

from harness_adapters import adapter_for
from policies.roles.composition import DEFAULT_TIER, Composition
from policies.roles.host_config import load_host_config
from policies.world import World, expand
from supervisor.base.terminal import say
from supervisor.output import json_option, print_json, print_lines
from supervisor.roles.bundles import verified_files
from supervisor.roles.inspection import Difference, decision_tree, decisions_of, differences


@click.group()
def bundle_command() -> None:
    """\b
    Example:
      acompose bundle materialize --role engineer --harness claude
    """


@bundle_command.command()
@click.option("--role", metavar="ROLE", required=True, help="One from `role list`.")
@click.option("--harness", metavar="HARNESS", required=True, help="Who will load it, such as claude or codex.")
@click.option("--out", metavar="DIR", help="Keep the bundle in DIR instead of the cache.")
@click.pass_obj
def materialize(world: World, role: str, harness: str, out: str | None) -> None:
    """Build a role's bundle and print its directory as JSON.

    It converges the host first, and composes with the host's providers.

    \b
    Example:
      acompose bundle materialize --role engineer --harness claude --out build/bundles
    """
    from supervisor.host.converge import converge
    from supervisor.planner.collection import keep
    from supervisor.roles.bundles import build_bundle
    from supervisor.roles.providers import role_sources
    from supervisor.roles.roster import choose_person, load_roster

    harness = adapter_for(harness).name
    host = load_host_config(world)
    roster = load_roster(world, choose_person(world, host))
    slug = roster.role(role).slug
    warnings = converge(world, host).warnings if host else []
    say(*(f"warning: {warning}" for warning in warnings))
    provided = role_sources(world, host, roster, slug)
    composition = Composition(
        slug,
        model_tier=world.variable("AGENT_COMPOSE_MODEL_TIER") or DEFAULT_TIER,
        sources=provided.sources,
        repositories=provided.repositories,
    )
    bundle = build_bundle(world, roster, composition, expand(world, out, world.cwd) if out else None)
    keep(world, bundle.directory)
    say(*(f"warning: {warning}" for warning in (*provided.warnings, *bundle.warnings)))
    print_json({"format": "agent-compose.bundle-selection.v1", "bundle": bundle.directory})


@bundle_command.command()
@click.argument("bundle")
@click.option("--out", metavar="FILE", required=True, help="The .tar.gz to write.")
@click.pass_obj
def export(world: World, bundle: str, out: str) -> None:
    """Verify a bundle and pack it. Identical bundles give identical bytes.

    \b
    Example:
      acompose bundle export ~/.agent-compose/bundles/0a1b2c3d4e5f6a7b --out engineer.tar.gz
    """
    from supervisor.roles.export import export_bundle

    archive = expand(world, out, world.cwd)
    export_bundle(world, expand(world, bundle, world.cwd), archive)
    print_lines(f"exported {archive}")


@click.command()
@click.argument("directory", metavar="BUNDLE", type=click.Path(path_type=Path))
@click.option("--why", metavar="SUBJECT", help="Show only what became of this item, such as skill:lint.")
@click.option("--all", "everything", is_flag=True, help="List every exclusion.")
@json_option
@click.pass_obj
def describe_command(world: World, directory: Path, why: str | None, everything: bool, as_json: bool) -> None:
    """\b
    Example:
      acompose describe "$AGENT_COMPOSE_SESSION_BUNDLE" --why skill:lint
    """
    decisions = decisions_of(world, directory, why)
    if as_json:
        print_json(list(map(vars, decisions)))
    else:
        print_lines(*decision_tree(decisions, everything or why is not None))


@click.command()
@click.argument("left", metavar="A", type=click.Path(path_type=Path))
@click.argument("right", metavar="B", type=click.Path(path_type=Path))
@json_option
@click.pass_obj
def diff_command(world: World, left: Path, right: Path, as_json: bool) -> None:
    """\b
    Example:
      acompose diff bundles/0a1b2c3d4e5f6a7b bundles/9f8e7d6c5b4a3921
    """
    found = differences(world, left, right)
    if as_json:
        print_json([each._asdict() for each in found])
    else:
        print_lines(*([_line(each) for each in found] or ["no differences"]))


def _line(difference: Difference) -> str:
    subject, before, after = difference
    if before is None:
        return f"+ {subject}: {after}"
    return f"- {subject}: {before}" if after is None else f"~ {subject}: {before} -> {after}"


@click.command()
@click.argument("directory", metavar="BUNDLE", type=click.Path(path_type=Path))
@json_option
@click.pass_obj
def verify_command(world: World, directory: Path, as_json: bool) -> None:
    """\b
    Example:
      acompose verify ~/.agent-compose/bundles/0a1b2c3d4e5f6a7b
    """
    manifest, files = verified_files(world, world.cwd / directory)
    skills = sum(entry.id.startswith("skill:") for entry in manifest.content)
    if as_json:
        print_json({"role": manifest.role, "skills": skills, "files": len(files)})
    else:
        print_lines(f"verified {manifest.role}: {skills} skills, {len(files)} files")
