"""goose."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness_adapters import goose_config, goose_scope, goose_sessions
from harness_adapters.goose_config import Config, places
from harness_adapters.loose_tables import read_leniently, table_at
from harness_adapters.model_providers import provider_footprint
from harness_adapters.protocol import (
    Adapter,
    Arguments,
    Footprint,
    Grammar,
    HomeEntry,
    Link,
    Personal,
    Seat,
    Settings,
    Setup,
)
from policies.documents import parse_json, parse_yaml, read_mapping, read_text
from policies.errors import BadInput
from policies.layouts import Layout, LoadPoints
from policies.servers import FoundServer, Server
from policies.world import World, expand

_CONFIG = ".config/goose"
# Two values for GOOSE_PATH_ROOT in a staged home, alike but for whose conversations they hold.
_ROLES_ROOT, _USERS_ROOT = ".goose-seat/role", ".goose-seat/user"

_SESSION_VERBS = (None, "run", "s", "session")
_IDLE_VERBS = (
    *("--help", "-h", "--version", "-V", "completion", "configure", "help", "info", "lm", "local-models"),
    *("plugin", "recipe", "skills"),
)
_SCOPE_FLAGS = ("--no-profile", "--with-extension", "--with-streamable-http-extension")
# Made in the real directory beforehand, so that a first login or memory lands there.
_SHARED_FOLDERS = (
    *("chatgpt_codex", "databricks", "gemini_oauth", "githubcopilot", "huggingface", "kimicode", "xai_oauth"),
    "memory",
)
_OBEYED = (
    *("config.yaml", "permission.yaml", "settings.json", ".goosehints", "AGENTS.md", "adversary.md"),
    *("agents", "custom_providers", "prompts", "recipes", "skills"),
)


class Goose(Adapter):
    name = "goose"
    tested_version = "1.52.0"
    layout = Layout(
        name,
        repo=LoadPoints(".goosehints", ".agents/skills", additions=("AGENTS.md",)),
        home=LoadPoints(f"{_CONFIG}/.goosehints", ".agents/skills"),
    )
    grammar = Grammar(
        verbs=("run", "s", "session", *_IDLE_VERBS),
        flags=dict.fromkeys((*_SCOPE_FLAGS, "--recipe", "import"), 0) | goose_sessions.RESUME_FLAGS,
    )
    claims = (_CONFIG, ".agents/AGENTS.md", ".agents/skills", ".claude/skills", ".config/agents/skills")
    upkeep = (*_IDLE_VERBS, "doctor", "mcp", "update")
    workspace_sources: Mapping[str, tuple[str, ...]] = {
        "conventions": (".goosehints", "AGENTS.md"),
        "skills": (".goose/skills", ".agents/skills", ".claude/skills"),
        "agents": (".goose/agents", ".agents/agents", ".claude/agents"),
    }
    user_sources: Mapping[str, tuple[str, ...]] = {
        "conventions": (f"{_CONFIG}/.goosehints", f"{_CONFIG}/AGENTS.md", ".agents/AGENTS.md"),
        "skills": (".agents/skills", f"{_CONFIG}/skills", ".claude/skills", ".config/agents/skills"),
        "agents": (".goose/agents", ".agents/agents", f"{_CONFIG}/agents", ".claude/agents"),
    }

    def personal(self, world: World) -> Personal:
        own = places(world)
        names = _readable_config(world).context_files()
        hints = [own.config / name for name in names] + [own.agents / "AGENTS.md"] * ("AGENTS.md" in names)
        instructions = dict.fromkeys(path for each in hints for path in goose_config.with_imports(world, each))
        shared = [world.home / folder for folder in (".claude/skills", ".config/agents/skills")]
        return Personal(tuple(instructions), (world.home / ".agents/skills", own.config / "skills", *shared))

    def own_servers(self, world: World) -> list[FoundServer]:
        return goose_config.enabled_servers(world)

    def footprint(self, world: World, arguments: Arguments) -> Footprint:
        own = places(world)
        config = _readable_config(world)
        provider = str(
            world.variable("GOOSE_PROVIDER") or config.get("active_provider") or config.get("GOOSE_PROVIDER")
        )
        endpoints = [config.get(f"{provider.upper()}_{ending}") for ending in ("HOST", "BASE_URL", "ENDPOINT")]
        custom = read_leniently(world, own.config / "custom_providers" / f"{provider}.json", parse_json)
        defines_servers = any(
            path == config.path and not goose_config.is_builtin(entry) for path, entry in config.extensions().values()
        )
        needs = provider_footprint([provider], [*endpoints, custom.get("base_url")])
        key = str(custom.get("api_key_env") or f"{provider.upper()}_API_KEY")
        in_keyring = (
            (key in needs.variables or bool(custom.get("api_key_env")))
            and not (world.variable(key) or config.get("GOOSE_DISABLE_KEYRING"))
            and world.kind(own.config / "secrets.yaml") == "absent"
        )
        return replace(
            needs,
            grants=needs.grants + ("keyring",) * in_keyring,
            # A login is saved by a rename beside the real file, so the whole directory is needed.
            writable=(own.config, own.data, own.state),
            pinned=(
                *(own.config / name for name in _OBEYED),
                own.data / "schedule.json",
                own.data / "scheduled_recipes",
            ),
            logins=(own.config,),
            server_secrets=(config.path,) if defines_servers else (),
            project_settings=(".agents/plugins", ".agents/recipes", ".goose/recipes", ".config/goose"),
        )

    def settle(self, seat: Seat) -> Setup:
        if not seat.home or not seat.staged:
            return Setup(env={"GOOSE_PATH_ROOT": None})
        entries = (*_configuration(seat.world, seat.home), *_roots(seat.world, seat.home))
        if not seat.home_switched:  # goose looks for `.agents/skills` under HOME alone
            entries += (Link(f"{_CONFIG}/skills", seat.home / self.layout.home.skills),)
        root = _ROLES_ROOT if self._keeps_apart(seat) else _USERS_ROOT
        return Setup(env={"GOOSE_PATH_ROOT": str(seat.home / root)}, entries=entries)

    def brings_own_scope(self, arguments: Arguments) -> bool:
        return arguments.has(*_SCOPE_FLAGS)

    def scope(self, seat: Seat, servers: Sequence[Server]) -> Setup:
        world, arguments = seat.world, seat.arguments
        if arguments.verb in _IDLE_VERBS:
            return Setup()
        if arguments.verb not in _SESSION_VERBS:
            raise BadInput("goose can be held to a role's servers only after `run` or `session`; put one of them first")
        if seat.staged and arguments.verb != "run" and arguments.has("import"):
            raise BadInput("an imported conversation would bring its own servers into the role; import it with goose")
        if goose_sessions.resumes(arguments):
            goose_scope.check_resume(seat, servers, self._data_directory(seat))
            if not self._keeps_apart(seat):
                world.distrust()  # anything may add a conversation there before the next launch
        prepared = None if seat.staged else seat.home
        config = Config(world, prepared / _CONFIG if prepared else places(world).config)
        setup = _after_verb(arguments) + goose_scope.hold(seat, servers, config.builtins())
        if ".goosehints" not in (names := config.context_files()):
            setup += Setup(env={"CONTEXT_FILE_NAMES": json.dumps([".goosehints", *names])})
        return setup

    def tell(self, seat: Seat, setup: Setup, note: str) -> Setup:
        """Through the text that `tom` adds to every turn: `--system` cannot go with the caller's or a recipe."""
        world = seat.world
        if seat.arguments.verb not in _SESSION_VERBS:
            return setup
        env = {"GOOSE_MOIM_MESSAGE_TEXT": note}
        if world.variable("GOOSE_MOIM_MESSAGE_TEXT"):
            named = world.variable("GOOSE_MOIM_MESSAGE_FILE")
            users = read_text(world, expand(world, named, world.cwd)) if named else None
            env = {"GOOSE_MOIM_MESSAGE_FILE": str(seat.store("notes", ".md", f"{note}\n\n{users or ''}"))}
        start = setup if setup.after_verb else _after_verb(seat.arguments) + setup
        return start + Setup(("--with-builtin=tom",), env)

    def _keeps_apart(self, seat: Seat) -> bool:
        """Whether the conversation is among the role's own, which hold only its servers, or among the user's."""
        if not seat.home or not seat.staged or self.brings_own_scope(seat.arguments):
            return False
        if not goose_sessions.resumes(seat.arguments):
            return True
        database = Path(_ROLES_ROOT, "data", goose_sessions.DATABASE)
        if seat.world.resolve(seat.home / database) != seat.world.resolve(seat.home) / database:
            raise BadInput(f"{seat.home / database} leads out of the session home; remove the link on its way")
        return bool(goose_sessions.candidates(seat.home / _ROLES_ROOT / "data", seat.arguments))

    def _data_directory(self, seat: Seat) -> Path:
        if seat.home and not seat.staged:
            return expand(seat.world, seat.world.variable("XDG_DATA_HOME") or ".local/share", seat.home) / "goose"
        return seat.home / _ROLES_ROOT / "data" if seat.home and self._keeps_apart(seat) else places(seat.world).data


def _after_verb(arguments: Arguments) -> Setup:
    return Setup(("session",) if arguments.verb is None else (), after_verb=True)


def _readable_config(world: World) -> Config:
    """For questions that other harnesses' launches also ask, which goose's broken file must not fail."""
    return Config(world, places(world).config, lenient=True)


def _configuration(world: World, home: Path) -> Iterator[HomeEntry]:
    own = places(world)
    special = {*_SHARED_FOLDERS, "config.yaml", "permission.yaml", "secrets.yaml", "skills"}
    special |= {".goosehints", "AGENTS.md", *_readable_config(world).context_files()}
    for name in world.entries(own.config, ignore=("config.", "secrets.yaml.", "permission.yaml.", ".tmp")):
        if name not in special:
            yield Link(f"{_CONFIG}/{name}", own.config / name)
    yield from (Link(f"{_CONFIG}/{name}", own.config / name, create=True) for name in _SHARED_FOLDERS)
    yield Link(f"{_CONFIG}/secrets.yaml", own.config / "secrets.yaml", adopt=True)

    yield Settings(f"{_CONFIG}/config.yaml", "yaml", _settings(world, home), fixed=(("extensions",),), volatile=True)
    rules = read_mapping(world, own.config / "permission.yaml", parse_yaml) or {}
    yield Settings(f"{_CONFIG}/permission.yaml", "yaml", rules, volatile=True)


def _settings(world: World, home: Path) -> dict[str, Any]:
    own = places(world)
    data = read_mapping(world, own.config / "config.yaml", goose_config.parse_settings) or {}
    extensions = table_at(data, "extensions")
    data["extensions"] = {
        key: extensions[key] for key in extensions if goose_config.is_builtin(table_at(extensions, key))
    }
    # A plugin is switched off by its path, which is another in a seat.
    data["plugins"] = table_at(data, "plugins") | {
        str(home / root / ".agents/plugins" / Path(path).name): switch
        for path, switch in table_at(data, "plugins").items()
        if Path(str(path)).parent == own.agents / "plugins"
        for root in (_ROLES_ROOT, _USERS_ROOT)
    }
    # goose moves these two keys in the copy and then ignores them, and with them the user's next edit.
    provider, model = data.get("GOOSE_PROVIDER"), data.get("GOOSE_MODEL")
    if isinstance(provider, str) and model and not data.keys() & {"providers", "active_provider"}:
        data |= {
            "active_provider": provider,
            "providers": {provider: {"enabled": True, "model": model, "configured": True}},
        }
    return data


def _roots(world: World, home: Path) -> Iterator[HomeEntry]:
    own = places(world)
    for root in (_ROLES_ROOT, _USERS_ROOT):
        yield Link(f"{root}/config", home / _CONFIG)
        yield Link(f"{root}/.config", home / ".config")
        yield Link(f"{root}/.agents", home / ".agents")
        yield Link(f"{root}/state", own.state, create=True)
    yield Link(f"{_USERS_ROOT}/data", own.data, create=True)
    for name in ("models", "projects"):
        if world.kind(own.data / name) == "directory":
            yield Link(f"{_ROLES_ROOT}/data/{name}", own.data / name)


ADAPTER = Goose()
