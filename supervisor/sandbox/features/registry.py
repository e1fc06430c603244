"""Every feature, in the order in which they apply."""

from policies import IS_MACOS
from supervisor.sandbox.features.bridges import Clipboard, Ports
from supervisor.sandbox.features.build_output import BuildOutput
from supervisor.sandbox.features.caches import Caches
from supervisor.sandbox.features.feature import Feature
from supervisor.sandbox.features.git_access import GitAccess
from supervisor.sandbox.features.grants import GrantedPaths, NamedGrants, ReadGrants
from supervisor.sandbox.features.harnesses import Harnesses
from supervisor.sandbox.features.hides import Hides
from supervisor.sandbox.features.home import EmptyHome, Tools
from supervisor.sandbox.features.macos import MacPlaces
from supervisor.sandbox.features.neighbours import Neighbours
from supervisor.sandbox.features.network import Network
from supervisor.sandbox.features.own_branch import OwnBranch
from supervisor.sandbox.features.second_mounts import SecondMounts, SecondMountsOfHides
from supervisor.sandbox.features.system import OwnFiles, PrivatePlaces, SystemServices
from supervisor.sandbox.features.tokens import Tokens
from supervisor.sandbox.features.variables import Variables
from supervisor.sandbox.features.workspace import Workspace

# At one path a later feature's rule replaces an earlier one's, so what people asked for by name comes last.
FEATURES: tuple[Feature, ...] = (
    PrivatePlaces(),
    EmptyHome(),
    SecondMounts(),
    SystemServices(),
    *([MacPlaces()] if IS_MACOS else []),
    Workspace(),
    Harnesses(),
    NamedGrants(),
    OwnFiles(),
    GrantedPaths(),
    OwnBranch(),  # it takes back what those opened of the git directory
    ReadGrants(),
    Hides(),
    Neighbours(),  # it follows no link in a place that an earlier one made writable
    Variables(),
    Tokens(),  # it has to know which variables and files the seat gets as they are
    Tools(),  # it replaces no rule, and has to know all that seats can write
    SecondMountsOfHides(),
    BuildOutput(),
    Caches(),
    Network(),
    GitAccess(),
    Ports(),
    Clipboard(),
)
