"""What Codex needs from our sandbox, and how its own fits inside.

Before each command, Codex makes mount points (`.git`, `.agents` and others) in every directory that it takes to be
writable. If ours keeps one of those read-only, no command starts. So Codex is told which ones are not writable.
"""

import contextlib
from pathlib import Path

from harness_adapters.codex import config, set_up
from harness_adapters.codex.config import CodexConfig, callers_settings, last_value, override
from harness_adapters.codex.declaration import DECLARATION, codex_home
from harness_adapters.codex.home import is_in_keyring, seat_directory
from harness_adapters.protocol import Arguments, Footprint, Seat, Setup
from harness_adapters.shared.loose_tables import Table, table_at, texts_in
from harness_adapters.shared.model_providers import provider_footprint
from harness_adapters.shared.set_up import entries_holding, paths_named_in
from policies.errors import BadInput
from policies.sandbox.grants import CLIPBOARD_DISPLAY, GRANTED_LINKS
from policies.world import World, abbreviate, expand

REVIEW_FLAG = "--approve-for-me"

_OPTIONS, _ROOTS = "sandbox_workspace_write", "writable_roots"
_MODE, _PROFILE = "sandbox_mode", "default_permissions"
_WRITING_MODE, _WRITING_PROFILE, _READING_PROFILE = "workspace-write", ":workspace", ":read-only"
_OUR_PROFILE = "read-only-workspace"
NO_SANDBOX_FLAGS = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")

_OBEYED = (*set_up.LOADED, config.CLOUD_CACHE, ".env", "environments.toml", "packages")
# A permission profile of the user's own may or may not confine.
_CONFINING = {"sandbox_mode": ("read-only", "workspace-write"), "default_permissions": (":read-only", ":workspace")}
# Codex's built-in providers that `model_providers` knows by another name.
_CLOUDS = {
    "amazon-bedrock": "amazon-bedrock-mantle",
    "amazon-bedrock-runtime": "amazon-bedrock",
    "gcp": "google-vertex",
}


def within_reach(seat: Seat) -> Setup:
    """Flags that take from Codex's sandbox what the seat cannot write, and add only what the user grants."""
    world, arguments, reach = seat.world, seat.arguments, seat.reach
    if reach is None or arguments.has(*NO_SANDBOX_FLAGS):
        return Setup()

    def is_open(path: Path) -> bool:
        return reach.rule_for(world.resolve(path)).access in ("write", "private")

    cwd = config.working_directory(world, arguments)
    home = codex_home(world) if seat.staged else seat_directory(seat)
    layers, is_trusted = config.loaded_layers(world, home, arguments)
    flags = callers_settings(arguments)
    options = {key: value for each in layers for key, value in table_at(each.table, _OPTIONS).items()}
    options |= {path[1]: value for path, value in flags.items() if len(path) == 2 and path[0] == _OPTIONS}
    roots = _roots(seat, layers, cwd)
    kept, closed = [str(root) for root in roots if is_open(root)], [root for root in roots if not is_open(root)]
    kept += GRANTED_LINKS
    # Our profile outranks a mode that is set by `-c`, but neither of these.
    by_flag = next(reversed(arguments.values("-s", "--sandbox")), None) or flags.get((_PROFILE,))
    mode = _WRITING_MODE if arguments.has(REVIEW_FLAG) else flags.get((_MODE,))
    choice = by_flag or mode or _chosen_in_files(layers) or (_WRITING_MODE if is_trusted else None)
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


def clipboard_display(seat: Seat) -> Setup:
    """Codex's Ctrl-V runs no `xclip`, and asks a display. Its commands must not take the keeper's for a real one."""
    has_clipboard = seat.world.variable("WAYLAND_DISPLAY") or seat.world.variable("DISPLAY")
    if seat.reach is None or not has_clipboard or "desktop" in seat.reach.grants:
        return Setup()
    return Setup(override("shell_environment_policy.set.WAYLAND_DISPLAY", ""), {"WAYLAND_DISPLAY": CLIPBOARD_DISPLAY})


def _roots(seat: Seat, layers: list[CodexConfig], cwd: Path) -> list[Path]:
    """The further directories that the writing mode opens. A relative one starts from the file that names it."""
    lists = [(table_at(each.table, _OPTIONS).get(_ROOTS), each.path.parent) for each in layers]
    lists.append((callers_settings(seat.arguments).get((_OPTIONS, _ROOTS)), cwd))
    roots, base = next((each for each in reversed(lists) if each[0] is not None), (None, cwd))
    return [expand(seat.world, root, base) for root in texts_in(roots)]


def _chosen_in_files(layers: list[CodexConfig]) -> object:
    """A mode or a permission profile, whichever the strongest file names."""
    return next(filter(None, (last_value([each], key) for each in reversed(layers) for key in (_PROFILE, _MODE))), None)


def _writes_workspace(choice: object, layers: list[CodexConfig]) -> bool:
    """Whether this mode or profile does, itself or through the profile that it extends."""
    profiles = {name: table_at(body) for each in layers for name, body in table_at(each.table, "permissions").items()}
    while isinstance(choice, str) and (profile := profiles.pop(choice, None)):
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


def has_own_sandbox(world: World, arguments: Arguments) -> bool:
    """Whether nothing switches Codex's sandbox off. An untrusted project counts, since trust can be given later."""
    if arguments.has(*NO_SANDBOX_FLAGS):
        return False
    if modes := arguments.values("-s", "--sandbox"):
        return modes[-1] in _CONFINING["sandbox_mode"]
    home = codex_home(world)
    try:
        layers = config.with_admin_layers(world, config.user_layers(world, home, arguments))
        directories = config.project_directories(world, config.working_directory(world, arguments), layers)
        uncertain = [*config.project_layers(world, directories, home), *config.cloud_layers(world, [home])]
        managed = config.admin_overrides(world)
    except BadInput:
        return False
    flags = callers_settings(arguments)
    # A flag for either key outranks both in the files.
    is_flagged = any((key,) in flags for key in _CONFINING)
    for key, confining in _CONFINING.items():
        in_files = [last_value(layers, key), *(each.table.get(key) for each in uncertain)]
        values = [flags.get((key,)), last_value(managed, key)] if is_flagged else in_files
        if any(value not in (None, *confining) for value in values):
            return False
    return True
