"""The operating base: the cascade as one seat gets it."""

from pathlib import Path

from harness_adapters import adapter_for
from policies.errors import BadInput
from policies.roles.host_config import HostConfig, host_config_path
from policies.roles.roster import Roster
from policies.world import World, repository_root
from supervisor.host.cascade import Cascade, override_path
from supervisor.host.load_points import anchored, is_ours, own_texts
from supervisor.host.roster_text import extra_instructions, extra_sources


def base_for_seat(
    world: World, host: HostConfig, harness: str, role_slug: str, roster: Roster
) -> tuple[str, str] | None:
    """The base and the appendix. None if the host config adds nothing to the user's own instructions."""
    cascade = Cascade.of(world, host)
    appendix, missing = cascade.appendix(lambda name: roster.slug_for(name) == role_slug)
    if missing:
        raise BadInput(missing[0])
    extra = extra_instructions(extra_sources(world, host, []))
    # A load point that convergence has yet to give back holds the last cascade, which must not pass for the user's.
    linked = (is_ours(world, point) for point in adapter_for(harness).personal(world).instructions)
    if not (cascade.has_sources or appendix or extra or any(linked)):
        return None
    documents = cascade.reaching(harness)
    if cascade.has_sources and not documents:
        remedy = cascade.missing[0] if cascade.missing else "check scopes, and each source's scopes and harnesses"
        raise BadInput(f"{host_config_path(world)}: no source matches {harness}; {remedy}")
    # Inline, since only some harnesses follow an import. The list of roles stays out: this seat's role is fixed.
    needed = [each for each in documents if not _loads_as_project_file(world, harness, each.path)]
    blocks, _ = cascade.render(needed, harness, imports=False)
    bodies = {anchored(world, each.body.strip(), each.path.parent) for each in documents}
    own = [text for text in own_instructions(world, harness) if text not in bodies]
    return "\n\n".join([*own, *blocks, *extra]), "\n\n".join(appendix)


def own_instructions(world: World, harness: str) -> list[str]:
    """The global instructions that the user wrote for this harness, wherever they now are, and none of ours."""
    points = adapter_for(harness).personal(world).instructions
    return list(dict.fromkeys(text for point in points for text in own_texts(world, point, converging=False)))


def _loads_as_project_file(world: World, harness: str, path: Path) -> bool:
    """Whether the seat works in the source's own repository, where its harness reads that very text."""
    if not world.cwd.is_relative_to(path.parent) or repository_root(world) != path.parent:
        return False
    overridden = world.kind(override_path(path.parent, harness)) != "absent"
    return not overridden and path == path.parent / adapter_for(harness).layout.repo.instructions
