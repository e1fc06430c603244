"""Codex."""

import contextlib
import hashlib
import json
import shlex
from collections.abc import Sequence

from harness_adapters.codex import config, conversations, home, scope
from harness_adapters.codex.config import callers_settings, override
from harness_adapters.codex.declaration import CodexDeclaration, codex_home
from harness_adapters.codex.home import seat_directory
from harness_adapters.codex.sandbox import (
    MOUNT_POINTS,
    NO_SANDBOX_FLAGS,
    REVIEW_FLAG,
    bwrap_use,
    clipboard_display,
    fit_own_sandbox,
    footprint_of,
    own_sandbox,
    within_reach,
)
from harness_adapters.codex.servers import own_servers
from harness_adapters.protocol import Adapter, Arguments, Grammar, MockRun, Personal, Seat, Setup
from harness_adapters.shared.loose_tables import Table
from policies.errors import BadInput
from policies.mcp.servers import SeatServer
from policies.world import World

_INSTRUCTIONS = "developer_instructions"
_HOOK_KEY = "/<session-flags>/config.toml:session_start:0:0"


class Codex(CodexDeclaration, Adapter):
    tested_version = "0.177.4"
    # Verbs are listed as flags, because Codex also takes them after other flags.
    grammar = Grammar(
        flags={
            **dict.fromkeys((*scope.DETACHING_WORDS, REVIEW_FLAG, "--no-daemon", "--ignore-user-config"), 0),
            **dict.fromkeys((*NO_SANDBOX_FLAGS, *home.LOOKUP_VERBS), 0),
            **dict.fromkeys(("-s", "--sandbox"), 1),
            **dict.fromkeys(("-c", "--config", "--enable", "-p", "--profile", "-C", "--cd", "--add-dir"), 1),
        },
    )
    history = (".codex/sessions/*", ".codex/archived_sessions/*")
    mount_points = MOUNT_POINTS
    resume_words = ("resume", "--last")
    upkeep = (
        *("--help", "-h", "--version", "-V"),
        *("completion", "doctor", "features", "help", "login", "logout", "mcp", "plugin", "update"),
        *("archive", "delete", "migrate-nfs-db", "migrate-rollouts", "unarchive"),
    )
    store_needs_mounts = True
    conversation_store = staticmethod(conversations.conversation_store)
    own_servers = staticmethod(own_servers)
    footprint = staticmethod(footprint_of)
    own_sandbox = staticmethod(own_sandbox)
    bwrap_use = staticmethod(bwrap_use)
    fit_own_sandbox = staticmethod(fit_own_sandbox)
    setup_without_home = staticmethod(home.setup_without_home)
    connects_to = staticmethod(scope.connects_to)
    limits_tools = staticmethod(scope.limits_tools)

    def follow_up(self, args: list[str], conversation: str) -> list[str] | None:
        """The options of `exec` stay before `resume`, which takes only some of them itself."""
        if not {"exec", "e"} & set(args):
            return None
        return [*(word for word in args if word != "-"), "resume", conversation, "-"]

    def personal(self, world: World) -> Personal:
        skills = (world.home / ".agents/skills", codex_home(world) / "skills")
        return Personal((self.global_instructions(world),), skills)

    def share_history(self, world: World, arguments: Arguments) -> None:
        is_done = home.record_real_paths(world.unrecorded(), arguments)
        if not is_done and arguments.has(*home.LOOKUP_VERBS):
            world.distrust()

    def home_setup(self, seat: Seat) -> Setup:
        return home.home_setup(seat, seat.home) if seat.home else Setup()

    def scope(self, seat: Seat, servers: Sequence[SeatServer]) -> Setup:
        # The rest is done here because this step runs for every seat, with a home or without.
        no_updates = Setup(override("check_for_update_on_startup", False))
        return scope.scope(seat, servers) + within_reach(seat) + clipboard_display(seat) + no_updates

    def with_note(self, seat: Seat, setup: Setup, note: str) -> Setup:
        own = None
        with contextlib.suppress(BadInput, OSError):  # our flag replaces the user's text, so it repeats that
            layers, _ = config.loaded_layers(seat.world, seat_directory(seat), seat.arguments)
            own = config.last_value(layers, _INSTRUCTIONS)
        args: tuple[str, ...] = override(_INSTRUCTIONS, f"{own}\n\n{note}" if own else note)
        # A resumed conversation keeps its first developer instructions, and the caller's own flag replaces ours.
        # In a staged home, the status section of AGENTS.md reaches those conversations. Elsewhere a hook does.
        if not seat.staged:
            args += _hook(note, "startup|resume" if (_INSTRUCTIONS,) in callers_settings(seat.arguments) else "resume")
        return Setup(args) + setup

    def mock_run(self, url: str) -> MockRun:
        def own(words: list[str]) -> Table:
            return {"mcp_servers": {"own": {"command": words[0], "args": words[1:]}}}

        settings = {
            "model": "mock",
            "model_provider": "mock",
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            # Plugins and apps fetch their catalogues, and the daemon outlives the run.
            "features": {"plugins": False, "apps": False, "daemon_auto_start": False},
            "model_providers": {"mock": {"name": "mock", "base_url": f"{url}/v1", "wire_api": "responses"}},
        }
        return MockRun({}, ".codex/config.toml", settings, ("exec",), own)


def _hook(note: str, matcher: str) -> tuple[str, ...]:
    """A hook that prints the note. Codex runs a hook only if it is given the digest of its normal form."""
    handler = {"type": "command", "command": shlex.join(["printf", "%s", note]), "timeout": 10, "async": False}
    group = {"matcher": matcher, "hooks": [handler]}
    normal = json.dumps(
        group | {"event_name": "session_start"}, sort_keys=True, separators=(",", ":"), ensure_ascii=False
    )
    digest = hashlib.sha256(normal.encode(errors="replace")).hexdigest()
    return override("hooks", {"SessionStart": [group], "state": {_HOOK_KEY: {"trusted_hash": f"sha256:{digest}"}}})


ADAPTER = Codex()
