"""For a harness that always runs from a directory of the seat's own, and only reads the user's."""

from collections.abc import Iterable
from pathlib import Path

from harness_adapters.protocol import ConversationStore, Link, Seat
from harness_adapters.shared.carried_files import store_for
from policies.world import World


def conversation_store(
    world: World, carrier: str, real: Path, directory: Path, checkouts: tuple[Path, ...]
) -> ConversationStore:
    """`real` is the user's folder of conversations. A seat's own directory links to the store's of the same name."""
    own, place = store_for(directory, real.parent), world.resolve(real)
    # In the home, whatever is not shown is absent.
    is_in_reach = not place.is_relative_to(world.resolve(world.home)) or any(map(place.is_relative_to, checkouts))
    return ConversationStore(
        carrier,
        {"real": real.parent, "own": own},
        writable=(f"{own.name}/{real.name}",),
        closed={real: "directory"} if is_in_reach else {},
    )


def link_to_conversations(seat: Seat, real: Path, place: str) -> Link:
    top = store_for(seat.conversations, real.parent) if seat.conversations else real.parent
    return Link(f"{place}/{real.name}", top / real.name, create=True, firm=True)


def links_to_set_up(seat: Seat, real: Path, place: str, shown: Iterable[str], but: Iterable[str]) -> list[Link]:
    """Links to the user's entries. A confined seat can read only those that are `shown`."""
    names = [name for name in shown if seat.world.kind(real / name) != "absent"] if seat.reach else None
    if names is None:
        names = [name for name in seat.world.entries(real) if not name.endswith((".lock", ".tmp"))]
    return [Link(f"{place}/{name}", real / name) for name in dict.fromkeys(names) if name not in but]
