"""Fitting Codex's own sandbox into ours.

Before each command, Codex makes mount points (`.git`, `.agents` and others) in every directory that it takes to be
writable. If ours keeps one of those read-only, no command starts. So Codex is told which ones are not writable.
"""

from pathlib import Path

from harness_adapters.codex import admin, config
from harness_adapters.codex.config import Layer, last_value
from harness_adapters.codex.declaration import (
    codex_home,
)
from harness_adapters.codex.footprint import NO_SANDBOX_FLAGS
from harness_adapters.codex.home import seat_directory
from harness_adapters.codex.overrides import callers_settings, override
from harness_adapters.protocol import Seat, Setup
from harness_adapters.shared.loose_tables import Table, table_at, texts_in
from policies.errors import BadInput
from policies.world import abbreviate, expand

REVIEW_FLAG = "--approve-for-me"

_OPTIONS, _ROOTS = "sandbox_workspace_write", "writable_roots"
_MODE, _PROFILE = "sandbox_mode", "default_permissions"
_WRITING_MODE, _WRITING_PROFILE, _READING_PROFILE = "workspace-write", ":workspace", ":read-only"
_OUR_PROFILE = "read-only-workspace"


def within_reach(seat: Seat) -> Setup:
    """Flags that take from Codex's sandbox what the seat cannot write. They never add to it."""
    world, arguments, reach = seat.world, seat.arguments, seat.reach
    if reach is None or arguments.has(*NO_SANDBOX_FLAGS):
        return Setup()

    def is_open(path: Path) -> bool:
        return reach.rule_for(world.resolve(path)).access in ("write", "private")

    cwd = config.working_directory(world, arguments)
    layers, is_trusted = _layers(seat, cwd)
    flags = callers_settings(arguments)
    options = {key: value for each in layers for key, value in table_at(each.table, _OPTIONS).items()}
    options |= {path[1]: value for path, value in flags.items() if len(path) == 2 and path[0] == _OPTIONS}
    roots = _roots(seat, layers, cwd)
    kept, closed = [str(root) for root in roots if is_open(root)], [root for root in roots if not is_open(root)]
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
        return Setup(override(f"{_OPTIONS}.{_ROOTS}", kept) if closed else (), withheld=withheld)
    if by_flag:
        raise BadInput(
            f"your flags ask Codex for {by_flag}, with which it can run no command in this read-only workspace; "
            f"drop that flag, or write it as -c {_MODE}={_WRITING_MODE}"
        )
    if choice is None:  # trust that is given at Codex's first dialog would switch to the writing mode
        return Setup(override(_PROFILE, _READING_PROFILE))
    if choice == _WRITING_MODE:
        added = [str(expand(world, each, cwd)) for each in arguments.values("--add-dir")]
        profile = _profile_like(options, [*kept, *(each for each in added if is_open(Path(each)))])
    else:
        profile = {"extends": choice, "filesystem": {":workspace_roots": {".": "read"}}}
    args = (*override(_PROFILE, _OUR_PROFILE), *override(f"permissions.{_OUR_PROFILE}", profile))
    return Setup(args, withheld=withheld)


def _layers(seat: Seat, cwd: Path) -> tuple[list[Layer], bool]:
    """The files that Codex loads, weakest first, and whether it trusts the project."""
    world = seat.world
    home = codex_home(world) if seat.staged else seat_directory(seat)
    layers = admin.around(world, config.user_layers(world, home, seat.arguments))
    directories = config.project_directories(world, cwd, layers)
    is_trusted = config.is_trusted(world, directories, layers)
    return layers + (config.project_layers(world, directories, home) if is_trusted else []), is_trusted


def _roots(seat: Seat, layers: list[Layer], cwd: Path) -> list[Path]:
    """The further directories that the writing mode opens. A relative one starts from the file that names it."""
    lists = [(table_at(each.table, _OPTIONS).get(_ROOTS), each.path.parent) for each in layers]
    lists.append((callers_settings(seat.arguments).get((_OPTIONS, _ROOTS)), cwd))
    roots, base = next((each for each in reversed(lists) if each[0] is not None), (None, cwd))
    return [expand(seat.world, root, base) for root in texts_in(roots)]


def _chosen_in_files(layers: list[Layer]) -> object:
    """A mode or a permission profile, whichever the strongest file names."""
    return next(filter(None, (last_value([each], key) for each in reversed(layers) for key in (_PROFILE, _MODE))), None)


def _writes_workspace(choice: object, layers: list[Layer]) -> bool:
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
