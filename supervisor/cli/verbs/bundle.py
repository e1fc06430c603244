"""`bundle materialize` and `bundle export`."""

import click

from harness_adapters import adapter_for
from policies.roles.composition import DEFAULT_TIER, Composition
from policies.roles.host_config import load_host_config
from policies.world import World, expand
from supervisor.base.terminal import say
from supervisor.output import print_json, print_lines


@click.group()
def command() -> None:
    """\b
    Example:
      acompose bundle materialize --role engineer --harness claude
    """


@command.command()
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


@command.command()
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
