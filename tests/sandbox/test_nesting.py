"""A harness's own sandbox and ours: neither is given up, on any back end."""

import re
import sys
import tempfile

import pytest

from harness_adapters import adapter_for
from harness_adapters.protocol import Arguments, OwnSandbox
from supervisor.base.invocation import decisive
from tests.rig import codex
from tests.rig.composer import world_of
from tests.rig.mac import Mac
from tests.rig.machine import COMMANDS, eventually
from tests.rig.mock_model import Call
from tests.rig.other_machines import no_user_namespaces

LANDLOCK = ("--sandbox", "landlock")


def launch_record(machine):
    return machine.audit("launch")[-1]["sandbox"]


@pytest.fixture
def abilities(machine, model):
    """Run a command through a harness and return what it could do."""
    key = machine.write("~/.ssh/id_nesting", "key")
    attempts = {
        "run": "true",
        "workspace": "touch made && rm made",
        "temporary": "mktemp",
        "git": "touch .git/made && rm .git/made",
        "key": f"cat {key}",
        "network": f'{sys.executable} -ISc "import socket; socket.create_connection({model.server_address!r})"',
        "settings": 'touch "${CODEX_HOME:-/absent}/made"',
    }
    script = machine.write(
        "attempts", "".join(f"({each}) 2>/dev/null && echo CAN-{name}\n" for name, each in attempts.items())
    )

    def run(rig, *argv, **options):
        model.script.append(rig.shell_call(f"sh {script}; true"))
        machine.acompose(*argv, *rig.headless("hi"), **options)
        return set(re.findall(r"CAN-(\w+)", model.heard()))

    return run


@pytest.mark.harness
@pytest.mark.parametrize("name", ["codex"])
@pytest.mark.parametrize(
    ("machine", "mode"), [("root", "auto"), ("ordinary", "auto"), ("ordinary", "landlock")], indirect=["machine"]
)
def test_codexs_reading_mode_holds_inside_ours(machine, mode, rig, abilities):
    assert abilities(rig, "--sandbox", mode, "engineer", "codex", "-s", "read-only") == {"run"}
    assert launch_record(machine)["backend"] == ("bubblewrap" if mode == "auto" else mode)


@pytest.mark.harness
@pytest.mark.parametrize("name", ["codex"])
@pytest.mark.parametrize(
    ("role", "settings", "expected"),
    [
        ("reviewer", {}, "run temporary"),
        ("engineer", {}, "run temporary workspace git"),
        ("engineer", {"sandbox_workspace_write": {"network_access": True}}, "run temporary workspace git network"),
        (
            "engineer",
            {"shell_environment_policy": {"inherit": "none", "set": {"PATH": "/usr/bin:/bin"}}},
            "run temporary workspace git",
        ),
    ],
    ids=["reviewer", "engineer", "with network", "with no variables"],
)
def test_under_landlock_codexs_commands_have_only_what_both_allow(
    machine, model, rig, abilities, role, settings, expected
):
    codex.configure(machine, model, **settings)

    found = abilities(rig, *LANDLOCK, role, "codex")

    assert found == set(expected.split())
    assert ("commands can write .git" in str(launch_record(machine)["not_enforced"])) == ("git" in found)


@pytest.mark.harness
@pytest.mark.parametrize("name", ["codex"])
def test_under_landlock_codex_patches_files_and_asks_before_it_leaves_its_sandbox(machine, model, rig):
    patch = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: patched\n+text\n*** End Patch\nEND"
    leaving = {"cmd": "touch $CODEX_HOME/made; cat ~/.ssh/key", "sandbox_permissions": "require_escalated"}
    machine.write("~/.ssh/key", "KEY-TEXT")
    model.script += [rig.shell_call(patch), Call("exec_command", leaving | {"justification": "May-I-please"})]

    with machine.terminal("acompose", "--no-pause", *LANDLOCK, "engineer", "codex", "hi") as seat:
        seat.sees("May-I-please")
        assert not list(machine.state.glob("homes/*/.codex/made"))
        seat.send("y")
        seat.sees("MOCK-OK")

    assert machine.read("patched") == "text\n" and list(machine.state.glob("homes/*/.codex/made"))
    assert "KEY-TEXT" not in model.heard()


@pytest.mark.harness
@pytest.mark.parametrize("name", ["codex"])
@pytest.mark.parametrize(("extends", "said"), [(":read-only", "Permission denied"), (":workspace", "cannot close")])
def test_under_landlock_a_path_that_codexs_profile_denies_is_never_read(machine, model, rig, extends, said):
    profile = {"extends": extends, "filesystem": {str(machine.write("private", "PRIVATE-TEXT")): "deny"}}
    codex.configure(machine, model, default_permissions="mine", permissions={"mine": profile})
    model.script.append(rig.shell_call("cat private"))

    done = machine.acompose(*LANDLOCK, "engineer", "codex", *rig.headless("hi"), status=None)

    told = model.heard() + done.stderr
    assert "PRIVATE-TEXT" not in told and said in told


@pytest.mark.harness
@pytest.mark.parametrize("name", ["codex"])
def test_with_no_user_namespaces_a_codex_reviewer_can_ask_for_more(machine, model, rig):
    no_user_namespaces(machine)
    model.script.append(rig.shell_call(f"{COMMANDS}/acompose ask history --why test"))

    machine.acompose("reviewer", "codex", *rig.headless("hi"))

    assert launch_record(machine)["backend"] == "landlock" and eventually(lambda: machine.audit("grant"))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--ro-bind / /", "unix inet"),
        ("--ro-bind / / --unshare-net", "unix"),
        ("--ro-bind / / --seccomp 3", "--seccomp needs the real bubblewrap"),
        ("--ro-bind / / --bind /usr /etc", "/usr cannot be shown at /etc"),
    ],
)
def test_the_stand_in_for_bwrap_does_what_it_is_asked_or_nothing(machine, options, said):
    script = 'import socket as s; s.socket(s.AF_UNIX); print("unix", end=" "); s.socket(); print("inet")'
    command = f"bwrap {options} -- {sys.executable} -ISc '{script}' 2>error || grep bwrap: error; true"
    machine.write(machine.bin / "codex", f"#!/bin/sh\n{command}\n", 0o755)
    machine.inventory()

    printed = machine.acompose(*LANDLOCK, "engineer", "codex").stdout

    assert said in printed and set(re.findall("unix|inet", printed)) == {"unix", "inet"} & set(said.split())


@pytest.mark.harness
@pytest.mark.parametrize("name", ["claude"])
@pytest.mark.parametrize("machine", ["ordinary", "root"], indirect=True)
def test_claudes_own_sandbox_holds_inside_bubblewrap(machine, model, rig):
    own = {"enabled": True, "filesystem": {"denyWrite": [f"{machine.project}/no"]}}
    machine.write("~/.claude/settings.json", {"sandbox": own, "permissions": {"defaultMode": "default"}})
    machine.write("no/keep", "")
    model.script.append(rig.shell_call("touch inside no/file"))

    # Claude's sandbox keeps sockets in TMPDIR, and the machine's own is too long a path for one.
    with tempfile.TemporaryDirectory() as short:
        machine.acompose("engineer", "claude", *rig.UNATTENDED, "-p", "hi", env={"TMPDIR": short})

    assert machine.path("inside").exists() and not machine.path("no/file").exists()
    assert launch_record(machine)["backend"] == "bubblewrap"


@pytest.mark.harness
@pytest.mark.parametrize("name", ["claude"])
def test_under_landlock_ours_takes_the_place_of_claudes_with_its_rules(machine, rig, abilities):
    own = {"enabled": True, "filesystem": {"denyRead": ["~/notes"]}}
    machine.write("~/.claude/settings.json", {"sandbox": own, "permissions": {"defaultMode": "default"}})

    found = abilities(rig, *LANDLOCK, "engineer", "claude", *rig.UNATTENDED)

    record = launch_record(machine)
    assert "workspace" in found and "key" not in found
    assert record["hide"] == [str(machine.path("~/notes"))]
    assert "commands reach the network" in record["not_enforced"][0]


@pytest.mark.parametrize(
    ("settings", "flags", "cause"),
    [
        ({"sandbox": {"network": {"allowedDomains": ["example.com"]}}}, (), "network.allow"),
        ({"sandbox": {"filesystem": {"denyWrite": ["./docs"]}}}, (), "keeps docs read-only"),
        ({"permissions": {"deny": ["Read(./.env)"]}}, (), ".env inside a writable directory"),
        ({}, ("--settings", "{}"), "set sandbox.enabled to false there"),
    ],
)
def test_a_rule_of_claudes_sandbox_that_would_be_lost_refuses(machine, settings, flags, cause):
    machine.probe("claude")
    machine.inventory()
    machine.write("~/.claude/settings.json", {"sandbox": {"enabled": True}})
    machine.write(".claude/settings.local.json", settings)

    assert cause in machine.acompose(*LANDLOCK, "engineer", "claude", *flags, status=1).stderr


@pytest.mark.harness
@pytest.mark.parametrize("name", ["codex"])
@pytest.mark.parametrize(
    ("words", "writable", "has_network"),
    [
        ("engineer codex", {"file"}, False),
        ("--allow ./.git engineer codex", {"file", ".git/index"}, False),
        ("engineer codex -c sandbox_workspace_write.network_access=true", {"file"}, True),
        ("engineer codex -c sandbox_mode=read-only", set(), False),
        ("reviewer codex", set(), False),
    ],
)
def test_on_macos_ours_closes_what_codexs_would_have(machine, model, rig, words, writable, has_network):
    mac, key = Mac(machine), machine.write("~/.ssh/key", "key")
    model.script.append(rig.shell_call("echo RAN-$((6*7))"))

    done = machine.acompose(*words.split(), *rig.headless("hi"))

    profile = mac.profiles()[0]
    assert "RAN-42" in model.heard() and "sandbox: danger-full-access" in done.stderr
    places = ("file", ".git/index", ".git/hooks/pre-push", ".codex/config.toml")
    assert {each for each in places if profile.writes(machine.path(each))} == writable
    assert not profile.reads(key) and profile.connects("example.com:443") == has_network
    assert launch_record(machine)["backend"] == "seatbelt"


def test_on_macos_a_host_can_be_granted_to_a_running_codex_and_a_closed_path_has_its_reason(machine):
    Mac(machine)
    machine.inventory()
    machine.write(machine.bin / "codex", "#!/bin/sh\necho UP; read x; acompose why .git; acompose whoami\n", 0o755)

    with machine.terminal("acompose", "--no-pause", "engineer", "codex") as seat:
        seat.expect("UP")
        machine.acompose("allow", "net:granted.example")
        seat.sendline("")
        seat.expect("own sandbox keeps .git read-only")
        seat.expect("granted.example")


def test_on_macos_ours_takes_over_the_rules_of_claudes_sandbox(machine):
    mac, secret = Mac(machine), machine.write(".env", "A=1")
    machine.probe("claude")
    machine.inventory()
    own = {"enabled": True, "filesystem": {"denyWrite": ["./docs"]}, "network": {"allowedDomains": ["a.example"]}}
    machine.write(".claude/settings.json", {"sandbox": own, "permissions": {"deny": ["Read(./.env)"]}})

    machine.acompose("engineer", "claude")

    profile = mac.profiles()[0]
    assert profile.writes(machine.path("file")) and not profile.writes(machine.path("docs/file"))
    assert not profile.reads(secret) and not profile.connects("example.com:443")
    assert "a.example" in launch_record(machine)["network"]


def test_on_macos_a_flag_that_keeps_codexs_sandbox_on_is_refused(machine):
    Mac(machine)
    machine.probe("codex")
    machine.inventory()

    assert "-c sandbox_mode=read-only" in machine.acompose("engineer", "codex", "-sread-only", status=1).stderr


ON, OFF = ({"sandbox": {"enabled": value}} for value in (True, False))
CONFIG, DANGER = "~/.codex/config.toml", 'sandbox_mode = "danger-full-access"'
PROFILE = """default_permissions = "mine"
[permissions.mine]
extends = ":workspace"
filesystem = {"/srv/a" = "deny", ":workspace_roots" = {"*.pem" = "deny", ".git" = "write", docs = "read"}}
network = {enabled = true, domains = {"a.example" = "allow", "b.example" = "deny"}}
"""
USUAL = (".git", ".agents", ".codex", ".aws")
WRITING, READING = OwnSandbox(hosts=(), pinned=USUAL), OwnSandbox(read_only=True, hosts=(), pinned=USUAL)


@pytest.mark.parametrize(
    ("line", "files", "expected"),
    [
        ("codex", {}, WRITING),
        ("codex exec --yolo", {}, None),
        ("codex -sdanger-full-access", {}, None),
        ("codex -c sandbox_mode=danger-full-access", {}, None),
        ("codex", {CONFIG: DANGER}, None),
        ("codex -p wild", {"~/.codex/wild.config.toml": DANGER}, None),
        ("codex", {".codex/config.toml": DANGER}, WRITING),
        ("codex --sandbox read-only", {CONFIG: DANGER}, READING),
        ("codex -c sandbox_workspace_write.network_access=true", {}, WRITING._replace(hosts=None)),
        ("codex", {CONFIG: PROFILE}, OwnSandbox(False, ("a.example",), ("/srv/a", "*.pem"), (*USUAL[1:], "docs"))),
        ("claude", {}, None),
        ("claude", {".claude/settings.json": ON}, OwnSandbox(hosts=())),
        ("claude", {"~/.claude/settings.json": ON, ".claude/settings.local.json": OFF}, None),
        ('claude --settings {"sandbox":{"enabled":true}}', {".claude/settings.json": OFF}, OwnSandbox(hosts=())),
        ("claude --restricted", {"~/.claude/settings.json": ON}, None),
        ("claude --setting-sources project", {"~/.claude/settings.json": ON}, None),
    ],
)
def test_what_a_harnesss_settings_say_of_its_sandbox(machine, line, files, expected):
    for path, content in files.items():
        machine.write(path, content)
    name, *args = line.split()
    adapter = adapter_for(name)
    arguments = Arguments(*decisive(args, (adapter.grammar.verbs, dict(adapter.grammar.flags))))
    if expected:
        hidden, pinned = (map(machine.path, each) for each in (expected.hidden, expected.pinned))
        expected = expected._replace(hidden=tuple(map(str, hidden)), pinned=tuple(pinned))

    assert adapter.own_sandbox(world_of(machine), arguments) == expected


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_zshs_here_documents_work(machine, install, mode):
    install("zsh")

    done = machine.acompose("--sandbox", mode, "reviewer", "shell", "-c", "zsh -fc 'cat <<END\nTEXT\nEND'")

    assert done.stdout == "TEXT\n"


@pytest.mark.parametrize("flags", [(), ("--repo-scope",)])
@pytest.mark.parametrize("login", [{}, {"claudeAiOauth": {"accessToken": "a", "refreshToken": "r"}}])
def test_under_landlock_a_reviewer_cannot_write_claudes_settings(machine, flags, login):
    machine.inventory()
    machine.write("~/.claude/.credentials.json", login, 0o600)
    before = machine.write("~/.claude/settings.json", {"model": "mine"}).read_text()
    attempts = "cd ~/.claude; echo {} >settings.json; echo {} >new && mv new settings.json; rm settings.json; echo RAN"
    machine.write(machine.bin / "claude", f"#!/bin/sh\n{attempts}\n", 0o755)

    assert machine.acompose(*LANDLOCK, *flags, "reviewer", "claude").stdout == "RAN\n"
    assert machine.read("~/.claude/settings.json") == before
