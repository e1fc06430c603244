"""The layouts in force: the adapters' own, or those of the file that `AGENT_COMPOSE_LAYOUTS` names."""

from harness_adapters import HARNESSES, declaration_for
from policies.errors import BadInput, unknown
from policies.formats.documents import parse_own_yaml, read_mapping, validate
from policies.roles.layouts import Layout
from policies.world import World, expand


def all_layouts(world: World) -> dict[str, Layout]:
    own = {name: declaration_for(name).layout for name in HARNESSES}
    named = world.variable("AGENT_COMPOSE_LAYOUTS")
    if not named:
        return own
    from policies.roles.layout_file import LayoutEntry

    path = expand(world, named, world.cwd)
    entries = read_mapping(world, path, parse_own_yaml)
    if not entries:
        raise BadInput(f"AGENT_COMPOSE_LAYOUTS: no layouts in {path}; correct or unset it")
    typed = {str(name): validate(LayoutEntry, data, f"{path}: {name}") for name, data in entries.items()}
    return {name: entry.layout(name, own.get(name)) for name, entry in typed.items()}


def layout_named(world: World, name: str) -> Layout:
    table = all_layouts(world)
    if name not in table:
        raise BadInput(unknown("layout", name, table))
    return table[name]
