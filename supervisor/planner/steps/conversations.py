"""The `conversations` step: a confined seat gets its repository's conversations, and no other project's."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness_adapters import HARNESSES, adapter_for
from harness_adapters.protocol import Adapter, Arguments, ConversationStore
from policies.errors import Failure
from policies.formats.git_layout import checkouts_of
from policies.sandbox.reach import Rule
from supervisor.base.conversations import carry_all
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


def store_directory(confinement: Confinement, adapter: Adapter) -> Path | None:
    """All of a repository's seats have the same one, whatever their role or worktree."""
    layer = confinement.reach.layer
    if not layer or (adapter.store_needs_mounts and not confinement.backend.mounts):
        return None
    return layer.parent.with_name("conversations") / layer.name / adapter.name


def _stores(launch: Launch, confinement: Confinement) -> dict[Path, ConversationStore]:
    """Those of the seat's harness and of granted ones, by directory."""
    own, stores = launch.adapter.name if launch.adapter else None, {}
    for name in (each for each in HARNESSES if each == own or each in confinement.terms.allow):
        adapter, arguments = adapter_for(name), launch.arguments if name == own else Arguments()
        directory = store_directory(confinement, adapter)
        if directory and (store := adapter.conversation_store(launch.world, arguments, directory, _checkouts(launch))):
            stores[directory] = store
    return stores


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


def confined(launch: Launch, confinement: Confinement | None) -> Conversations:
    """The rules, carriers and variables of every store. It makes the directories that the rules name."""
    stores = _stores(launch, confinement) if confinement else {}
    rules = tuple(rule for directory, store in stores.items() for rule in _rules(launch, directory, store))
    carriers: list[Carrier] = [
        {
            "module": store.carrier,
            "store": str(directory),
            "places": {name: str(path) for name, path in store.places.items()},
            "checkouts": sorted(map(str, _checkouts(launch))),
        }
        for directory, store in stores.items()
    ]
    variables = {name: value for store in stores.values() for name, value in store.variables.items()}
    return Conversations(rules, tuple(carriers), variables)


def _rules(launch: Launch, directory: Path, store: ConversationStore) -> Iterator[Rule]:
    world, reason = launch.world, "this repository's conversations and memory"
    yield Rule(_made(launch, directory), "write", reason)
    for path, stand_in in store.closed.items():
        yield Rule(world.resolve(path), "hidden", "other projects' conversations", "--sandbox off", absent=stand_in)
    for path, name in store.replaced.items():
        real = _made(launch, world.resolve(path))
        yield Rule(real, "write", f"{reason}; other projects' are absent", source=str(_made(launch, directory / name)))
    for path in store.shared:
        real = _made(launch, world.resolve(path.parent) / path.name)
        yield Rule(real, "write", reason, source=str(real))


def _made(launch: Launch, directory: Path) -> Path:
    if not launch.dry_run:
        if directory.is_symlink() or directory.is_file():  # the mount would be left out, and everything shown
            raise Failure(f"{directory} must be a directory; remove it")
        if not directory.is_dir():
            make_private_directory(directory)
            launch.world.forget(directory)
        launch.world.kind(directory)
    return directory
