"""What the supervisor asks of every adapter. Adapters describe; the supervisor does the writing."""

from harness_adapters.protocol.adapter import MOCK_KEY, Adapter, Declaration, MockRun, Sources
from harness_adapters.protocol.arguments import MANY, Arguments, Grammar
from harness_adapters.protocol.footprint import Belongings, ConversationStore, Footprint, Personal
from harness_adapters.protocol.own_sandbox import BwrapUse, OwnSandbox
from harness_adapters.protocol.seat import Seat, Skills, Store
from harness_adapters.protocol.setup import (
    File,
    HomeEntry,
    IsSecret,
    Link,
    Login,
    Replaced,
    Settings,
    Setup,
    linked_entries,
)

__all__ = [
    "MANY",
    "MOCK_KEY",
    "Adapter",
    "Arguments",
    "Belongings",
    "BwrapUse",
    "ConversationStore",
    "Declaration",
    "File",
    "Footprint",
    "Grammar",
    "HomeEntry",
    "IsSecret",
    "Link",
    "Login",
    "MockRun",
    "OwnSandbox",
    "Personal",
    "Replaced",
    "Seat",
    "Settings",
    "Setup",
    "Skills",
    "Sources",
    "Store",
    "linked_entries",
]
