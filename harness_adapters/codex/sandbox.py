"""What Codex needs from our sandbox, and how its own fits inside.

Before each command, Codex makes mount points (`.git`, `.agents` and others) in every directory that it takes to be
writable. If ours keeps one of those read-only, no command starts. So Codex is told which ones are not writable.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from harness_adapters.codex import config, set_up
from harness_adapters.codex.config import CodexConfig, callers_settings, last_value, override
from harness_adapters.codex.declaration import CONFIG, DECLARATION, codex_home
from harness_adapters.codex.home import is_in_keyring, seat_directory
from harness_adapters.protocol import Arguments, BwrapUse, Footprint, OwnSandbox, Seat, Setup
from harness_adapters.shared.loose_tables import Table, table_at, texts_in
from harness_adapters.shared.model_providers import provider_footprint
from harness_adapters.shared.set_up import entries_holding, paths_named_in
from policies.errors import BadInput
from policies.formats.git_layout import git_directories_of
from policies.sandbox.grants import CLIPBOARD_DISPLAY, GRANTED_LINKS
from policies.world import World, abbreviate, expand

REVIEW_FLAG = "--approve-for-me"
MOUNT_POINTS = (".git", ".agents", ".codex", ".aws")

_OPTIONS, _ROOTS = "sandbox_workspace_write", "writable_roots"
_MODE, _PROFILE = "sandbox_mode", "default_permissions"
_WRITING_MODE, _WRITING_PROFILE, _READING_PROFILE = "workspace-write", ":workspace", ":read-only"
_OPEN_MODE, _OPEN_PROFILE = "danger-full-access", ":danger-full-access"
_VARIABLES, _SANDBOXS_VARIABLES = "shell_environment_policy", ("PATH", "TMPDIR")
_OUR_PROFILE = "read-only-workspace"
NO_SANDBOX_FLAGS = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")

_OBEYED = (*set_up.LOADED, config.CLOUD_CACHE, ".env", "environments.toml", "packages")
# Codex's built-in providers that `model_providers` knows by another name.
_CLOUDS = {
    "amazon-bedrock": "amazon-bedrock-mantle",
    "amazon-bedrock-runtime": "amazon-bedrock",
    "gcp": "google-vertex",
}


def within_reach(seat: Seat) -> Setup:
    """Flags that take from Codex's sandbox what the seat cannot write, and add only what the user grants."""
    world, arguments, reach = seat.world, seat.arguments, seat.reach
    if reach is None or seat.replaces_own_sandbox or arguments.has(*NO_SANDBOX_FLAGS):
        return Setup()

    def is_open(path: Path) -> bool:
        return reach.rule_for(world.resolve(path)).access in ("write", "private")

    cwd = config.working_directory(world, arguments)
    home = codex_home(world) if seat.staged else seat_directory(seat)
    layers, is_trusted = config.loaded_layers(world, home, arguments)
    flags = callers_settings(arguments)
    options = _writing_options(layers, arguments)
    roots = _roots(seat, layers, cwd)
    kept, closed = [str(root) for root in roots if is_open(root)], [root for root in roots if not is_open(root)]
    kept += GRANTED_LINKS
    by_flag = _outranking_choice(arguments)
    choice = _chosen_mode(layers, arguments) or (_WRITING_MODE if is_trusted else None)
    if choice and not _writes_workspace(choice, layers):
        return Setup()

    if closed and (_OPTIONS, _ROOTS) in flags:
        raise BadInput(f"Codex can run no command while {closed[0]} is in {_ROOTS}; open it with --add-dir instead")
    withheld = tuple(f"writing in {abbreviate(world, root)} (--allow opens it)" for root in closed)
    if is_open(cwd):
        return Setup(override(f"{_OPTIONS}.{_ROOTS}", kept), withheld=withheld)
    if by_flag:
        raise BadInput(
            f"your flags ask Codex for {by_flag}, with which it can run no command in this read-only workspace; "
            f"drop that flag, or write it as -c {_MODE}={_WRITING_MODE}"
        )
    if choice is None:  # trust that is given at Codex's first dialog would switch to the writing mode
        return Setup(override(_PROFILE, _READING_PROFILE))
    ignored = [str(path) for path in reach.throwaway_in_workspace() if path.is_relative_to(cwd)]
    if choice == _WRITING_MODE:
        added = [str(expand(world, each, cwd)) for each in arguments.values("--add-dir")]
        profile = _profile_like(options, [*kept, *ignored, *(each for each in added if is_open(Path(each)))])
    else:
        profile = {
            "extends": choice,
            "filesystem": {":workspace_roots": {".": "read"}, **dict.fromkeys((*ignored, *GRANTED_LINKS), "write")},
        }
    args = (*override(_PROFILE, _OUR_PROFILE), *override(f"permissions.{_OUR_PROFILE}", profile))
    return Setup(args, withheld=withheld)


def _outranking_choice(arguments: Arguments) -> object:
    """Our profile outranks a mode that is set by `-c`, but neither of these."""
    return next(reversed(arguments.values("-s", "--sandbox")), None) or callers_settings(arguments).get((_PROFILE,))


def _chosen_mode(layers: list[CodexConfig], arguments: Arguments) -> object:
    """The mode or permission profile that flags or files name."""
    mode = _WRITING_MODE if arguments.has(REVIEW_FLAG) else callers_settings(arguments).get((_MODE,))
    return _outranking_choice(arguments) or mode or _chosen_in_files(layers)


def _writing_options(layers: list[CodexConfig], arguments: Arguments) -> Table:
    options = {key: value for each in layers for key, value in table_at(each.table, _OPTIONS).items()}
    flags = callers_settings(arguments).items()
    return options | {path[1]: value for path, value in flags if len(path) == 2 and path[0] == _OPTIONS}


def _layers_if_readable(world: World, arguments: Arguments) -> list[CodexConfig]:
    try:
        return config.loaded_layers(world, codex_home(world), arguments)[0]
    except BadInput:  # `mcp-scope` reports it
        return []


def own_sandbox(world: World, arguments: Arguments) -> OwnSandbox | None:
    """With no choice it is the writing mode, as it becomes once the user trusts the project."""
    layers = _layers_if_readable(world, arguments)
    choice = _chosen_mode(layers, arguments) or _WRITING_MODE
    if arguments.has(*NO_SANDBOX_FLAGS) or choice in (_OPEN_MODE, _OPEN_PROFILE):
        return None
    cwd, profiles = config.working_directory(world, arguments), _profiles(choice, layers)
    networks = [table_at(each, "network") for each in profiles]
    has_network = next((each["enabled"] for each in networks if "enabled" in each), None)
    if choice == _WRITING_MODE:
        has_network = _writing_options(layers, arguments).get("network_access")
    domains = {host: access for each in reversed(networks) for host, access in table_at(each, "domains").items()}
    listed = tuple(host.replace("**.", "*.") for host in domains if domains[host] == "allow")
    access = {path: each for profile in reversed(profiles) for path, each in _entries(world, cwd, profile)}
    root = config.project_directories(world, cwd, layers)[0]
    protected = [*(root / name for name in MOUNT_POINTS), *filter(None, git_directories_of(world, root))]
    return OwnSandbox(
        read_only=not _writes_workspace(choice, layers),
        hosts=() if has_network is not True else listed if domains else None,
        hidden=tuple(str(path) for path in access if access[path] in ("deny", "none")),
        pinned=(
            *(path for path in dict.fromkeys(protected) if access.get(path) != "write"),
            *(path for path in access if access[path] == "read" and root in path.parents),
        ),
    )


def _entries(world: World, cwd: Path, profile: Table) -> Iterator[tuple[Path, object]]:
    """The paths that a profile names, each with its access."""
    for place, access in table_at(profile, "filesystem").items():
        if place == ":workspace_roots" or place.startswith(("/", "~")):
            top = cwd if place == ":workspace_roots" else expand(world, place, cwd)
            yield from ((top / name, each) for name, each in (table_at(access) or {".": access}).items())


def bwrap_use() -> BwrapUse:
    """Codex hides its daemons' sockets from commands, and starts none unless their directory is there."""
    sockets = Path(f"/tmp/codex-daemon-{os.geteuid()}")
    return BwrapUse((*MOUNT_POINTS, sockets.name, "codex-bwrap-"), (sockets,))


def fit_own_sandbox(seat: Seat) -> Setup:
    if seat.bwrap_directory:
        return _on_commands_path(seat, seat.bwrap_directory)
    return _switched_off(seat) if seat.replaces_own_sandbox else Setup()


def _on_commands_path(seat: Seat, directory: Path) -> Setup:
    """Codex starts its sandbox with the command's variables, and the user's settings may replace or drop those."""
    policies = [table_at(each.table, _VARIABLES) for each in _layers_if_readable(seat.world, seat.arguments)]
    assigned = {name: value for each in policies for name, value in table_at(each, "set").items()}
    policy = {key: value for each in policies for key, value in each.items()}
    changes: Table = {"set.PATH": f"{directory}{os.pathsep}{assigned['PATH']}"} if "PATH" in assigned else {}
    if policy.get("inherit") == "none":
        changes |= {"inherit": "core", "include_only": [*_SANDBOXS_VARIABLES, *assigned]}
    elif only := texts_in(policy.get("include_only")):
        changes["include_only"] = [*only, *_SANDBOXS_VARIABLES]
    return Setup(tuple(word for key, value in changes.items() for word in override(f"{_VARIABLES}.{key}", value)))


def _switched_off(seat: Seat) -> Setup:
    if by_flag := _outranking_choice(seat.arguments):
        form = f"write it as -c {_MODE}={by_flag}" if seat.arguments.has("-s", "--sandbox") else f"put it in {CONFIG}"
        raise BadInput(f"your flags ask Codex for {by_flag}, with which it can run no command in this sandbox; {form}")
    allowed = texts_in(config.requirements(seat.world).table.get("allowed_sandbox_modes"))
    if (allowed and _OPEN_MODE not in allowed) or _chosen_in_files(config.admin_overrides(seat.world)):
        raise BadInput(
            "your administrator requires Codex's own sandbox, which can run no command in this one; "
            "keep only Codex's with --sandbox off"
        )
    return Setup(override(_PROFILE, _OPEN_PROFILE))


def clipboard_display(seat: Seat) -> Setup:
    """Codex's Ctrl-V runs no `xclip`, and asks a display. Its commands must not take the keeper's for a real one."""
    has_clipboard = seat.world.variable("WAYLAND_DISPLAY") or seat.world.variable("DISPLAY")
    if seat.reach is None or not has_clipboard or "desktop" in seat.reach.grants:
        return Setup()
    return Setup(override(f"{_VARIABLES}.set.WAYLAND_DISPLAY", ""), {"WAYLAND_DISPLAY": CLIPBOARD_DISPLAY})


def _roots(seat: Seat, layers: list[CodexConfig], cwd: Path) -> list[Path]:
    """The further directories that the writing mode opens. A relative one starts from the file that names it."""
    lists = [(table_at(each.table, _OPTIONS).get(_ROOTS), each.path.parent) for each in layers]
    lists.append((callers_settings(seat.arguments).get((_OPTIONS, _ROOTS)), cwd))
    roots, base = next((each for each in reversed(lists) if each[0] is not None), (None, cwd))
    return [expand(seat.world, root, base) for root in texts_in(roots)]


def _chosen_in_files(layers: list[CodexConfig]) -> object:
    """A mode or a permission profile, whichever the strongest file names."""
    return next(filter(None, (last_value([each], key) for each in reversed(layers) for key in (_PROFILE, _MODE))), None)


def _profiles(choice: object, layers: list[CodexConfig]) -> list[Table]:
    """The user's profile of this name, and then those that it extends."""
    profiles = {name: table_at(body) for each in layers for name, body in table_at(each.table, "permissions").items()}
    found = []
    while isinstance(choice, str) and (profile := profiles.pop(choice, None)):
        found.append(profile)
        choice = profile.get("extends")
    return found


def _writes_workspace(choice: object, layers: list[CodexConfig]) -> bool:
    """Whether this mode or profile does, itself or through the profile that it extends."""
    for profile in _profiles(choice, layers):
        access = table_at(profile, "filesystem").get(":workspace_roots")
        if access := access.get(".") if isinstance(access, dict) else access:
            return bool(access == "write")
        choice = profile.get("extends")
    return choice in (_WRITING_MODE, _WRITING_PROFILE)


def _profile_like(options: Table, roots: list[str]) -> Table:
    """The writing mode with these options, less the workspace."""
    temporary = {":slash_tmp": "exclude_slash_tmp", ":tmpdir": "exclude_tmpdir_env_var"}
    writable = [*(place for place, switch in temporary.items() if not options.get(switch)), *roots]
    return {
        "extends": _READING_PROFILE,
        "filesystem": dict.fromkeys(writable, "write"),
        "network": {"enabled": options.get("network_access") is True},
    }


def footprint_of(world: World, arguments: Arguments) -> Footprint:
    home, cwd = codex_home(world), config.working_directory(world, arguments)
    layers: list[CodexConfig] = []
    # A broken file must not fail other harnesses' launches. Codex's own is refused at `mcp-scope`.
    with contextlib.suppress(BadInput, PermissionError):
        layers = config.with_admin_layers(world, config.user_layers(world, home, arguments))
    provider = _provider(layers, arguments)
    given = [expand(world, path, cwd) for path in arguments.values("--add-dir")]
    given += [cwd] if arguments.has("-C", "--cd") else []
    runs, reads, lasting = set_up.commands(world, layers), set_up.files(world, layers), config.lasting_entries(world)
    reads += [home / name for name in entries_holding(home, paths_named_in(world, runs)) if name in lasting]
    names = (*_OBEYED, *config.EXECUTED_SCRATCH, *lasting)
    own = DECLARATION.belongings(world)
    return own.footprint(tuple(home / name for name in dict.fromkeys(names)))._replace(
        writable=tuple(dict.fromkeys((home, config.database_directory(world, layers), *given))),
        made=tuple(home / name for name in (*config.SHARED_FOLDERS, *config.PLUGIN_FOLDERS)),
        # With a login in the keyring, Codex may have to use the real directory.
        private_settings=() if is_in_keyring(world, layers) else (*own.server_secrets, home / ".env"),
        reads=tuple(reads),
        runs=runs,
        login_helpers=set_up.helpers(layers),
        hosts=provider.hosts,
        grants=provider.grants,
        variables=(*own.variables, *provider.variables),
        stand_ins={".tmp": "directory"},
    )


def _provider(layers: list[CodexConfig], arguments: Arguments) -> Footprint:
    name, provider = config.chosen_provider(layers, arguments)
    endpoints = [provider.get("base_url"), *(last_value(layers, f"{key}_base_url") for key in ("openai", "chatgpt"))]
    known_as = _CLOUDS.get(name, _CLOUDS["amazon-bedrock"] if "aws" in provider else name)
    needs = provider_footprint(["openai", known_as], endpoints)
    return Footprint(hosts=needs.hosts, grants=needs.grants, variables=config.key_variables(provider))
