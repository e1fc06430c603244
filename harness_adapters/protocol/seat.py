"""One launch, as an adapter sees it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from harness_adapters.protocol.arguments import Arguments
from harness_adapters.protocol.setup import IsSecret
from policies.sandbox.reach import Reach
from policies.world import World


class Store(Protocol):
    def __call__(self, folder: Literal["mcp", "notes"], suffix: str, text: str) -> Path:
        """Keep `text` in a 0600 file, named by its content, that this seat can read and never write."""


class Skills(NamedTuple):
    """What a staged home's seat is to get, and not to get."""

    staged: Mapping[str, Path] = {}
    """Where each skill that is linked in the home really is, by name."""
    unwanted: tuple[Path, ...] = ()
    """Skills in the user's own directories that the seat must not load, such as other roles'."""


class Seat(NamedTuple):
    """One launch, as an adapter sees it."""

    world: World
    role: str
    arguments: Arguments
    store: Store
    home: Path | None = None
    """The session home. None at repo scope, and after `runtime-home` failed."""
    staged: bool = False
    """We stage `home`, so a `Setup` may have entries. False for one that the caller prepared."""
    skills: Skills = Skills()
    reach: Reach | None = None
    """What our sandbox lets the seat touch, less its own home. None if it has no sandbox of ours."""
    dry_run: bool = False
    conversations: Path | None = None
    """The directory of its `ConversationStore`. None if it uses the real store, as a seat with no sandbox does."""
    lacks_mounts: bool = False
    """Its sandbox cannot put that store's directories in the place of the real ones."""
    replaces_own_sandbox: bool = False
    """The harness's own sandbox cannot start in ours, which has taken over its limits."""
    bwrap_directory: Path | None = None
    """For `fit_own_sandbox`: where the stand-in for `bwrap` is. It is first on the seat's PATH."""
    is_nested: bool = False
    """It runs inside another seat's sandbox, so it can use only those real directories that its parent has."""
    is_role: bool = True
    """False for a sandboxed launch with no role, which starts the user's own servers."""
    is_secret: IsSecret = lambda name, value: False
    """Whether a setting or variable with this name and value is to stay out of the seat."""

    @property
    def prepared_home(self) -> Path | None:
        """The home that the caller prepared, if any. Only that kind becomes `HOME`."""
        return None if self.staged else self.home
