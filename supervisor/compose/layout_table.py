"""The layouts in force: the adapters' own, or those of the file that `AGENT_COMPOSE_LAYOUTS` names."""

from harness_adapters import HARNESSES, adapter_for
from policies.documents import parse_own_yaml, read_mapping, validate
from policies.errors import BadInput, unknown
from policies.layouts import Layout, LayoutEntry, LoadPoints, ScopeEntry
from policies.world import World, expand


def all_layouts(world: World) -> dict[str, Layout]:
    own = {name: adapter_for(name).layout for name in HARNESSES}
    named = world.variable("AGENT_COMPOSE_LAYOUTS")
    if not named:
        return own
    path = expand(world, named, world.cwd)
    entries = read_mapping(world, path, parse_own_yaml)
    if not entries:
        raise BadInput(f"AGENT_COMPOSE_LAYOUTS: no layouts in {path}; correct or unset it")
    table = {}
    for key, data in entries.items():
        name = str(key)
        entry = validate(LayoutEntry, data, f"{path}: {name}")
        known = own.get(name)
        repo = _points(entry.repo, known.repo if known else None)
        home = _points(entry.home, known.home if known else None)
        table[name] = Layout(name, repo, home, entry.cascade)
    return table


def layout_named(world: World, name: str) -> Layout:
    table = all_layouts(world)
    if name not in table:
        raise BadInput(unknown("layout", name, table))
    return table[name]


def _points(entry: ScopeEntry, known: LoadPoints | None) -> LoadPoints:
    """The file cannot say what loads beside an instruction file, so that is kept where the file is the usual one."""
    native = entry.native
    points = known if known and known.instructions == native.instructions else LoadPoints(native.instructions, "")
    return points._replace(skills=native.skills, compiled=entry.compiled.instructions if entry.compiled else None)
