"""The `conversations` step: a confined seat gets its repository's conversations, and no other project's."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness_adapters import HARNESSES, adapter_for
from harness_adapters.protocol import Adapter, Arguments, ConversationStore, Login
from policies.errors import Failure
from policies.formats.git_layout import checkouts_of
from policies.sandbox.reach import Rule
from supervisor.base.conversations import DATABASE_ENDINGS, carry_all
from supervisor.planner.launch import Launch
from supervisor.planner.results import Result
from supervisor.sandbox.features.feature import Confinement
from supervisor.storage.atomic import make_private_directory

if TYPE_CHECKING:
    from supervisor.base.plans import Carrier


class Conversations(NamedTuple):
    rules: tuple[Rule, ...] = ()
    carriers: "tuple[Carrier, ...]" = ()
    variables: Mapping[str, str] = {}
    logins: tuple[Login, ...] = ()
    notices: tuple[str, ...] = ()


def store_directory(launch: Launch, confinement: Confinement, adapter: Adapter) -> Path | None:
    """All of a repository's seats have the same one, whatever their role or worktree."""
    layer = confinement.reach.layer
    if not layer or (adapter.store_needs_mounts and not confinement.backend.mounts and not _can_link(launch, adapter)):
        return None
    if launch.parent and adapter.name not in (launch.parent["harness"], *confinement.terms.allow):
        return None  # it is closed to the parent
    return layer.parent.with_name("conversations") / layer.name / adapter.name


def _can_link(launch: Launch, adapter: Adapter) -> bool:
    """Whether we make the directory that this harness runs from. A nested seat has only its parent's store."""
    is_parents = not (launch.nested_in and launch.parent) or launch.parent["harness"] == adapter.name
    return adapter is launch.adapter and not launch.prepared_home and is_parents


def _harnesses(launch: Launch, confinement: Confinement) -> list[str]:
    own = launch.adapter.name if launch.adapter else None
    return [name for name in HARNESSES if name == own or name in confinement.terms.allow]


def _stores(launch: Launch, confinement: Confinement, is_linked: bool) -> dict[Path, ConversationStore]:
    """Those of the seat's harness and of granted ones, by directory."""
    own, stores = launch.adapter.name if launch.adapter else None, {}
    for name in _harnesses(launch, confinement):
        adapter, arguments = adapter_for(name), launch.arguments if name == own else Arguments()
        directory = store_directory(launch, confinement, adapter)
        if directory and (store := adapter.conversation_store(launch.world, arguments, directory, _checkouts(launch))):
            if confinement.backend.mounts:
                stores[directory] = store
            elif name == own and is_linked:
                stores[directory] = _without_mounts(store)
            elif not adapter.store_needs_mounts:
                stores[directory] = store
    return stores


def _without_mounts(store: ConversationStore) -> ConversationStore:
    """The seat's links lead to the store's own directories, and the real ones are closed."""
    return store._replace(closed={**dict.fromkeys(store.replaced), **store.closed}, replaced={}, linked=store.replaced)


def _checkouts(launch: Launch) -> tuple[Path, ...]:
    return checkouts_of(launch.world, launch.workspace)


def conversations(launch: Launch, confinement: Confinement | None) -> Result[None]:
    """Carry them in. If that fails, `seat-reach` still applies the rules."""
    if launch.dry_run:
        return Result(None, skipped=True)
    if launch.adapter:
        launch.adapter.share_history(launch.world, launch.arguments)
    carry_all(list(confined(launch, confinement).carriers))
    return Result(None)


def confined(launch: Launch, confinement: Confinement | None, is_linked: bool = True) -> Conversations:
    """The rules, carriers and variables of every store. It makes the directories that the rules name."""
    stores = _stores(launch, confinement, is_linked) if confinement else {}
    rules = tuple(rule for directory, store in stores.items() for rule in _rules(launch, directory, store))
    carriers: list[Carrier] = [
        {
            "module": store.carrier,
            "store": str(directory),
            "places": {name: str(path) for name, path in store.places.items()},
            "databases": list(map(str, store.databases)),
            "checkouts": sorted(map(str, _checkouts(launch))),
            "options": {},
        }
        for directory, store in stores.items()
    ]
    variables = {name: value for store in stores.values() for name, value in store.variables.items()}
    logins = tuple(login for store in stores.values() for login in store.logins)
    own = confinement and launch.adapter and store_directory(launch, confinement, launch.adapter)
    is_open = own and launch.harness.store_needs_mounts and own not in stores
    notices = (f"warning: other projects' {launch.harness.name} conversations are open",) if is_open else ()
    return Conversations(rules, tuple(carriers), variables, logins, notices)


def _rules(launch: Launch, directory: Path, store: ConversationStore) -> Iterator[Rule]:
    world, reason = launch.world, "this repository's conversations and memory"
    for name in store.writable:
        yield Rule(_made(launch, directory / name), "write", reason)
    journals = {Path(f"{path}{ending}"): None for path in store.databases for ending in DATABASE_ENDINGS}
    for path, stand_in in {**store.closed, **journals}.items():
        place = world.resolve(path.parent) / path.name
        yield Rule(place, "hidden", "other projects' conversations", "--sandbox off", absent=stand_in)
    for path, name in store.replaced.items():
        is_file = world.kind(real := world.resolve(path)) == "file"
        source = _made(launch, directory / name, is_file)
        yield Rule(_made(launch, real, is_file), "write", f"{reason}; other projects' are absent", source=str(source))
    for path in store.shared:
        real = _made(launch, world.resolve(path.parent) / path.name)
        yield Rule(real, "write", reason, source=str(real))
    for path, name in store.linked.items():
        yield Rule(_made(launch, directory / name, world.kind(path) == "file"), "write", reason)


def _made(launch: Launch, path: Path, is_file: bool = False) -> Path:
    if not launch.dry_run:
        if path.is_symlink():  # the mount would be left out, and everything shown
            raise Failure(f"{path} must not be a link; remove it")
        if not path.exists():
            make_private_directory(path.parent if is_file else path)
            if is_file:
                path.touch(0o600)
            launch.world.forget(path)
        launch.world.kind(path)
    return path


def gaps(launch: Launch, confinement: Confinement) -> list[str]:
    """What a back end without mounts leaves open of a harness that runs from its real directory."""
    adapters = map(adapter_for, [] if confinement.backend.mounts else _harnesses(launch, confinement))
    real = [each.name for each in adapters if each.store_needs_mounts and not _can_link(launch, each)]
    return [f"other projects' {name} conversations are open" for name in real]
