"""The stand-ins for ssh and for git's HTTP helper."""

import os

from policies.git_access.urls import Url, parse_url, ssh_command
from supervisor.base import channel, terminal
from supervisor.base.environment import OUTER
from supervisor.base.git_stand_ins import keeper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from supervisor.base.git_stand_ins.keeper import Table

_SERVICES = ("git-upload-pack", "git-receive-pack", "git-upload-archive")
_OF_LFS = ("git-lfs-authenticate", "git-lfs-transfer")
_SSH_FAILED, _HELPER_DIED = 255, 128


def ssh(table: "Table", arguments: list[str]) -> int:
    """git's last two arguments are the host and the command."""
    host, command = ["", "", *arguments][-2:]
    service, _, path = command.partition(" ")
    port = keeper.value_of("-p", arguments)
    if service in _OF_LFS:
        path = path.rpartition(" ")[0]
    login, at, name = host.rpartition("@")
    address = Url("ssh", f"{login}{at}[{name}]:{port}", _unquoted(path)).address if service else ""
    if service in _OF_LFS and address in table["remotes"]:  # their answer would be a token
        terminal.say(
            "a seat gets no login for git-lfs; run it as git lfs, in a repository whose .gitattributes uses it"
        )
        return 1
    if service in _SERVICES and (line := _line_for(table, address)):
        return _through_keeper(line, service, table["remotes"][address])
    users = os.environ.get(f"{OUTER}GIT_SSH_COMMAND") or os.fsdecode(keeper.git("config", "core.sshCommand")).strip()
    return _directly(
        table,
        address if service in (*_SERVICES, *_OF_LFS) else "",
        [*ssh_command(users, os.environ.get("GIT_SSH")), *arguments],
    )


def _unquoted(word: str) -> str:
    return word[1:-1].replace("'\\''", "'").replace("'\\!'", "!") if word.startswith("'") else word


def http(table: "Table", name: str, arguments: list[str]) -> int:
    """See gitremote-helpers. With `connect`, git speaks to us as it does to ssh."""
    url = parse_url(arguments[-1]) if arguments else None
    address = url.address if url else ""
    line = _line_for(table, address)
    if not line:
        return _directly(table, address, [f"{table['exec_path']}/{name}", *arguments])
    while command := _read_line():
        if command == "capabilities":
            os.write(1, b"connect\n\n")
        elif command.removeprefix("connect ") in _SERVICES:
            os.write(1, b"\n")
            return _through_keeper(line, command.removeprefix("connect "), table["remotes"][address])
        else:
            return 1
    return 0


def _read_line() -> str:
    """Byte by byte, since what follows it is the keeper's to read."""
    line = b""
    while (more := os.read(0, 1)) not in (b"", b"\n"):
        line += more
    return os.fsdecode(line)


def _line_for(table: "Table", address: str) -> tuple[int, str] | None:
    try:
        return keeper.connect() if address in table["remotes"] else None
    except keeper.Unreachable as error:  # a public remote may still answer
        terminal.say(str(error))
        return None


def _directly(table: "Table", address: str, command: list[str]) -> int:
    """Run the real program, and say why it had no login if it fails."""
    is_ssh = address.startswith("ssh:")
    # The keeper serves no remote of a kind whose keys the seat holds itself.
    lacks_keys = any(each.startswith("ssh:") == is_ssh for each in table["remotes"])
    reason = table["withheld"].get(address)
    if not reason and not (address and lacks_keys and address not in table["remotes"]):
        os.execvp(command[0], command)
    status = os.waitstatus_to_exitcode(os.waitpid(os.posix_spawnp(command[0], command, os.environ), 0)[1])
    if reason and status:
        terminal.say(f"the keeper does not log in to {address}: {reason}")
    elif status == (_SSH_FAILED if is_ssh else _HELPER_DIED):
        terminal.say(
            f"the keeper does not log in to {address}: it was not a remote of this repository at launch; if it needs "
            "a login, the user can run git remote add NAME URL outside the seat and start a new one, or hand over "
            f"all their {'keys with the grant ssh' if is_ssh else 'passwords with the grant git-credentials'}"
        )
    return status


def _through_keeper(line: tuple[int, str], service: str, address: str) -> int:
    action: Any = service.removeprefix("git-")
    protocol = os.environ.get("GIT_PROTOCOL", "")
    connection = keeper.begin(line, {"action": action, "subject": address, "protocol": protocol}, [0, 1, 2])
    status: int = keeper.reply(connection, lambda question: _show_ancestry(connection, *question))
    return status


def _show_ancestry(connection: int, old: str, new: str) -> None:
    """Send the commits on one way from `new` down to `old`, and then None. The keeper checks each."""
    listed = keeper.git("rev-list", "--ancestry-path", "--parents", f"{old}..{new}", "--").decode().splitlines()
    parents = {names[0]: names[1:] for names in map(str.split, listed)}
    if not parents and not keeper.git("cat-file", "-t", new):
        terminal.say("the pushed commits are not in the working directory's repository; push from inside theirs")
    way, commit = [], new
    while commit in parents:
        way.append(commit)
        commit = old if old in parents[commit] else next((each for each in parents[commit] if each in parents), "")
    objects, start = keeper.git("cat-file", "--batch", stdin="".join(f"{each}\n" for each in way).encode()), 0
    for _ in way:
        body = objects.index(b"\n", start) + 1
        end = body + int(objects[start:body].split()[2])
        channel.send(connection, objects[body:end])
        start = end + 1
    channel.send(connection, None)
