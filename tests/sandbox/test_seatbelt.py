"""What the profile of a launch on macOS allows. `tests/rig/mac.py` says how that runs here."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.sandbox.reach import NOT_THERE, Reach, Rule
from supervisor.base import macos
from supervisor.sandbox.seatbelt.plan import Seatbelt
from tests.rig.lived_in import SECRET_FILES, secrets_in
from tests.rig.mac import Mac
from tests.rig.seatbelt_profile import Profile
from tests.sandbox.probes import as_harness, set_rules

KEYCHAIN = "~/Library/Keychains/login.keychain-db"
TIOCSTI, TIOCGWINSZ = 0x80017472, 0x40087468


@pytest.fixture
def mac(machine):
    return Mac(machine)


def launched(machine, mac, *flags, role="engineer", harness="shell", script="true", **options):
    machine.acompose(*flags, role, harness, "-c", script, **options)
    return mac.profile(machine.audit("launch")[-1]["pid"])


def gaps(machine):
    return "; ".join(machine.audit("launch")[-1]["sandbox"]["not_enforced"])


def test_an_engineer_has_the_workspace_and_the_tools_and_nothing_else_of_the_home(machine, mac):
    tools = [
        machine.write(f"~/{name}/file", "") for name in ("Library/Caches/go-build", "Library/Caches/org.swift.swiftpm")
    ]
    others = [machine.write(f"~/Library/{name}/file", "") for name in ("Mail", "Messages", "LaunchAgents")]
    at, state = machine.path, machine.state

    profile = launched(machine, mac, script="env > variables")

    assert all(map(profile.writes, [at("new"), at(".git/objects/new"), at(".git/index"), "/dev/null"]))
    assert all(
        map(profile.reads, [*tools, at("~/.gitconfig"), at("~/.local/bin/greet"), "/usr/bin/git", "/dev/urandom"])
    )
    closed = [*map(at, [*SECRET_FILES, KEYCHAIN, "~/.bashrc", "~/made-later"]), *others, state / "secrets/control/key"]
    closed += [mac.temporary / "xcrun_db", mac.cache / "clang", "/tmp/other", "/dev/disk0", "/dev/ttys004"]
    closed.append(f"/System/Volumes/Data{machine.home}/.ssh/id_ed25519")
    assert [path for path in closed if profile.reads(path) or profile.writes(path) or profile.connects(path)] == []
    read_only = [*tools, at(".git/config"), at(".git/hooks/pre-commit"), at("~/.gitconfig"), state / "audit/new"]
    read_only += ["/opt/homebrew/bin/git", "/Applications/New.app", mac.commands / "acompose"]
    assert [path for path in read_only if profile.writes(path) or profile.allows("file-link", path)] == []
    assert not any(map(profile.moves, [machine.project, at(".git"), at(".git/hooks")])) and profile.moves(
        at("variables")
    )
    assert profile.reads(machine.home) and not profile.reads(at("~/Documents"))
    assert secrets_in(machine.read("variables")) == set()


def test_every_way_out_is_closed(machine, mac):
    profile = launched(machine, mac)

    operations = ("job-creation", "lsopen", "appleevent-send", "user-preference-write", "file-mount", "nvram-set")
    assert [name for name in (*operations, "authorization-right-obtain") if profile.allows(name)] == []
    services = ("pasteboard.1", "coreservices.launchservicesd", "coreservices.appleevents", "SecurityServer", "secd")
    services += ("xpc.smd", "backgroundtaskmanagementagent", "DiskArbitration.diskarbitrationd", "windowserver.active")
    assert not any(map(profile.looks_up, ["com.docker.vmnetd", *(f"com.apple.{name}" for name in services)]))
    for operation in ("signal", "process-info-pidinfo", "mach-priv-task-port"):
        assert profile.allows(operation, target="same-sandbox") and not profile.allows(operation, target="others")
    assert not profile.allows("sysctl-read", sysctl_name="kern.procargs2")
    assert profile.allows("sysctl-read", sysctl_name="hw.ncpu")
    assert [number for number in (3, 80, 110) if profile.allows("system-fcntl", fcntl_command=number)] == [3]
    assert profile.allows("file-ioctl", "/dev/tty", ioctl_command=TIOCGWINSZ)
    assert not profile.allows("file-ioctl", "/dev/tty", ioctl_command=TIOCSTI)
    assert not profile.allows("user-preference-read", preference_domain="com.example.mail")
    sockets = [
        "/private/var/run/docker.sock",
        f"/tmp/tmux-{os.getuid()}/default",
        machine.path("~/.docker/run/docker.sock"),
    ]
    assert not any(map(profile.connects, sockets))
    assert profile.connects("example.com:443") and profile.connects("/private/var/run/mDNSResponder")


def test_a_reviewer_writes_only_temporary_files_and_they_have_a_short_path(machine, mac):
    script = 'for place in "$TMPDIR" "$CLAUDE_CODE_TMPDIR" "${TMPPREFIX%/*}" "$0/$DIRHELPER_USER_DIR_SUFFIX" '
    script += '"$1/$DIRHELPER_USER_DIR_SUFFIX" "${xcrun_db%/*}"; do cd "$place" && pwd -P || exit; done; echo $TMPDIR'
    script += '$XDG_RUNTIME_DIR; echo report > "$TMPDIR/report"'

    done = machine.acompose("reviewer", "shell", "-c", script, mac.temporary, mac.cache)

    (profile,), (*places, short) = mac.profiles(), done.stdout.split()
    assert [profile.writes(f"{place}/new") for place in places] == [True] * 6
    assert len(f"{short}/claude-501/cc-socks/{'1' * 32}.sock") < 104
    assert profile.reads(machine.path("file")) and not profile.writes(machine.path("file"))
    assert machine.ended()["saved_files"] == 1
    assert not os.path.lexists(short) and [*mac.temporary.iterdir(), *mac.cache.iterdir()] == []


def test_only_the_seats_own_terminal_is_open(machine, mac):
    with machine.terminal("acompose", "--no-pause", "engineer", "shell", "-c", "tty > name; echo ended") as terminal:
        terminal.expect("ended")

    (profile,) = mac.profiles()
    own = machine.read("name").strip()
    assert profile.writes(own) and not profile.writes(f"{own}0")
    assert not profile.allows("file-ioctl", own, ioctl_command=TIOCSTI)
    assert profile.allows("file-write-data", "/dev/ttys009", extension="com.apple.sandbox.pty")


def test_the_keychain_is_open_only_for_a_login_in_it_or_a_grant_and_the_launch_says_so(machine, mac):
    as_harness(machine, "claude")

    def has_keychain(*flags, **options):
        profile = launched(machine, mac, *flags, **options)
        found = {profile.writes(machine.path(KEYCHAIN)), profile.looks_up("com.apple.SecurityServer")}
        return *found, "keychain" in gaps(machine)

    assert has_keychain(harness="claude") == (True, True)
    assert has_keychain(harness="claude", env={"ANTHROPIC_API_KEY": "made-up"}) == (False, False)
    assert has_keychain("--allow", "keyring") == (True, False)
    assert has_keychain("--allow", "desktop", "--allow", "read:~") == (False, False)
    wide = mac.profiles()[-1]
    assert wide.allows("lsopen") and wide.looks_up("com.apple.pasteboard.1") and wide.reads(machine.path("~/Documents"))
    assert not wide.connects(machine.path("~/Library/Containers/com.docker.docker/Data/docker.raw.sock"))


def test_grants_and_hides_hold_whatever_their_names_and_why_agrees(machine, mac):
    odd = machine.write('~/a\\")) (allow default) ("é\n/file', "")
    hidden = machine.write("deep/down/.env", "")
    set_rules(machine, hide=["**/.env"])

    profile = launched(machine, mac, "--allow", odd.parent, "--allow", "aws")

    assert profile.writes(odd) and not profile.moves(odd.parent) and not profile.allows("lsopen")
    assert profile.reads(machine.path("~/.aws/credentials")) and not profile.writes(machine.path("~/.aws/credentials"))
    assert not profile.reads(hidden) and not profile.moves(hidden.parent) and not profile.moves(hidden.parent.parent)
    verdict = machine.json("why", machine.path(KEYCHAIN), "--role", "engineer", "--json", status=None)
    assert "--allow keyring" in json.dumps(verdict) and "seatbelt" in json.dumps(verdict)
    assert "would open everything" in machine.acompose("--allow", mac.temporary, "engineer", "shell", status=1).stderr


_PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=4).map(lambda names: Path("/w", *names))
_ACCESSES = st.sampled_from(["write", "read", "pinned", "hidden", "absent", "layered", "filtered"])


@settings(max_examples=150)
@given(st.dictionaries(_PATHS, _ACCESSES, max_size=8), _PATHS)
def test_the_profile_allows_what_the_reach_says_and_no_limit_can_be_moved(accesses, path):
    reach = Reach(Path("/w"), {each: Rule(each, access, "") for each, access in accesses.items()}, {}, (), None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(macos, "user_directories", lambda: ("/T", "/C"))
        details = Seatbelt().spec(reach, nested=False)["details"]

    profile = Profile("\n".join(details["rules"] + details["last"]))

    def is_writable(each):
        return reach.rule_for(each).access == "write"

    opening = next((accesses[up] for up in (path, *path.parents) if accesses.get(up, "pinned") != "pinned"), "read")
    assert profile.allows("file-read-data", path / "file") == (opening not in (*NOT_THERE, "filtered"))
    assert profile.allows("file-write-data", path) == is_writable(path)
    if not is_writable(path):
        for operation in ("file-write-unlink", "file-write-create"):
            assert not any(profile.allows(operation, up, vnode_type="DIRECTORY") for up in path.parents)
