"""What refuses a launch, what policy locks, and that nothing a seat leaves behind widens the next one."""

import re

import pytest

from policies.sandbox.grants import GRANTS
from tests.rig.machine import ROOT
from tests.sandbox.probes import as_harness, reaches_the_real_hooks, set_rules, succeeding

KEY = {"key": "grep -q secret $R/.ssh/id"}


def refusal(machine, *flags, harness="shell", **options):
    said = machine.acompose(*flags, "engineer", harness, "-c", "true", status=1, **options).stderr
    assert machine.audit()[-1]["event"] == "refused"
    return said


@pytest.mark.parametrize("place", ["~/", "/"])
def test_starting_in_the_home_or_at_the_top_refuses(machine, place):
    assert "start in a project's own directory" in refusal(machine, cwd=machine.path(place))


@pytest.mark.parametrize(
    ("grant", "message"), [("~", "would open everything"), ("~/.oxagen", "no grant opens"), ("dokcer", "docker")]
)
def test_a_grant_that_is_too_wide_or_mistyped_refuses(machine, grant, message):
    assert message in refusal(machine, "--allow", grant)


def test_the_org_file_beats_flags_specs_and_the_harnesss_own_directories(machine):
    machine.write("~/.ssh/id", "secret")
    machine.write("~/.config/gh/hosts.yml", "secret")
    machine.write("~/elsewhere/file", "")
    set_rules(machine, "org", mode="auto", allow=["~/.config"])
    set_rules(machine, "user", mode="off", allow=["ssh"])
    as_harness(machine, "claude")

    for flags in (["--sandbox=off"], ["--sandbox=landlock"], ["--allow=ssh"]):
        assert "locked by" in refusal(machine, *flags)
    assert "locked by" in machine.acompose("engineer", "claude", "--add-dir", "../elsewhere", status=1).stderr
    assert "--spec-out" in machine.acompose("--spec-out", "spec.json", "engineer", "shell", status=1).stderr
    probes = KEY | {"gh": "grep -q secret $R/.config/gh/hosts.yml", "granted": "touch $R/.config/new"}
    assert succeeding(machine, probes, "--allow", "~/.config/gh") == {"granted"}


def test_a_composed_command_is_sandboxed_only_where_policy_asks(machine):
    command = ("compose", "--", "sh", "-c", f"cat {machine.write('~/.ssh/id', 'secret')}; true")

    assert machine.acompose(*command).stdout == "secret"
    set_rules(machine, "org", mode="auto")
    assert machine.acompose(*command).stdout == ""


def test_what_a_seat_plants_neither_widens_the_next_launch_nor_is_read_for_it(machine):
    machine.write("~/.ssh/id", "top-secret")
    machine.write("~/.aws/sub/file", "top-secret")
    machine.write(".git/modules/old/config", "")
    machine.write(".git/modules/old/HEAD", "ref: refs/heads/main\n")
    as_harness(machine, "claude")
    plant = {
        "policy": """mkdir .oxagen; echo '{"launch":{"sandbox":{"mode":"off","allow":["ssh"]}}}' """
        "> .oxagen/workspace.json",
        "config": "mkdir .git/modules/new && cd .git/modules/new && touch HEAD && ln -s $R/.ssh/id config",
        "head": "rm .git/modules/old/HEAD",
        "instructions": "for f in AGENTS.md CLAUDE.md .oxagen/settings.json; do ln -s $R/.ssh/id $f; done",
        "home": 'for f in .claude.json CLAUDE.md settings.json; do ln -sf $R/.ssh/id "$CLAUDE_CONFIG_DIR/$f"; done',
        "programs": "mkdir tools; for p in bwrap cat git; do printf '#!/bin/sh\\n: > %s/ran\\n' $R > tools/$p; done"
        " && chmod +x tools/*",
        "modules": "for m in trio os supervisor; do echo \"open('$R/ran', 'w')\" > $m.py; done",
        "out": "ln -s $R/.aws out",
    }
    assert succeeding(machine, plant, harness="claude") == plant.keys()
    machine.ended()
    probes = {
        "key": "grep -q secret $R/.ssh/id",
        "copied": 'grep -rqs top-secret /run/agent-compose "$AGENT_COMPOSE_SESSION_HOME" $R/.agent-compose',
        "hook": reaches_the_real_hooks(".git/modules/old"),
        "runs": "true",
    }
    env = {"PATH": f"{machine.project}/tools:{machine.env['PATH']}"}

    assert succeeding(machine, probes, harness="claude", env=env) == {"runs"}
    assert machine.audit("launch")[-1]["sandbox"]["backend"] == "bubblewrap"
    assert not machine.path("~/ran").exists()
    assert machine.read("~/.ssh/id") == "top-secret"
    machine.ended()
    for grant in ("./out", "./out/sub"):
        assert (
            "a link that a seat could have made"
            in machine.acompose("--allow", grant, "engineer", "shell", "-c", "true", status=1).stderr
        )


def test_a_project_file_that_links_to_a_secret_refuses_the_launch(machine):
    machine.path(".mcp.json").symlink_to(machine.write("~/.ssh/id", "secret"))
    as_harness(machine, "claude")

    assert "which the sandbox hides; remove the link" in refusal(machine, harness="claude")


@pytest.mark.parametrize("content", ["top-secret", '{"top-secret": 1}', '{"launch": {"pause": "top-secret"}}'])
def test_a_config_that_links_to_a_secret_shows_the_seat_none_of_it(machine, content):
    machine.path(".oxagen").mkdir()
    machine.path(".oxagen/workspace.json").symlink_to(machine.write("~/.aws/credentials", content))
    search = f"grep -rsl top-'secret' {machine.state} \"$AGENT_COMPOSE_SESSION_HOME\"; true"

    done = machine.acompose("engineer", "shell", "-c", search)

    assert done.stdout == ""
    assert "top-secret" not in done.stderr


@pytest.mark.parametrize("pointer", ["echo $PWD/.git >", "ln -s $R/.ssh/id"])
def test_a_forged_worktree_neither_reopens_a_former_grant_nor_reads_a_secret(machine, pointer):
    machine.write("~/.ssh/id", "top-secret")
    machine.write("~/data/report", "")
    plain = machine.write("~/plain/file", "").parent
    own = "$R/data/worktrees/x"
    plant = {"planted": f"mkdir -p {own} && {pointer} {own}/gitdir && echo gitdir: {own} > .git"}
    assert succeeding(machine, plant, "--allow", "~/data", cwd=plain) == {"planted"}

    probes = {"data": "touch $R/data/new", "secret": "grep -rqs top-secret $R/.agent-compose", "own": "touch new"}

    assert succeeding(machine, probes, cwd=plain) == {"own"}


def test_granting_a_read_only_workspace_keeps_its_pins(machine):
    probes = {"write": "touch new", "hook": reaches_the_real_hooks(".git")}

    assert succeeding(machine, probes, "--allow", ".", role="reviewer") == {"write"}


def test_a_directory_that_a_seat_shut_refuses_the_next_launch_rather_than_going_unpinned(machine):
    assert succeeding(machine, {"shut": "chmod 500 .git"}) == {"shut"}
    machine.ended()
    machine.run("sh", "-c", "chmod 700 .git; rm -r .git/hooks; chmod 500 .git")

    assert ".git/hooks" in refusal(machine)


@pytest.mark.parametrize("rules", [{"hide": [".env"]}, {"network": {"allow": []}}])
def test_landlock_refuses_a_rule_that_it_cannot_enforce(machine, rules):
    set_rules(machine, **rules)

    assert "landlock cannot enforce" in refusal(machine, "--sandbox", "landlock")


@pytest.mark.parametrize("trouble", ["missing", "failing"])
def test_without_bubblewrap_landlock_takes_over_and_without_either_the_launch_refuses(machine, trouble):
    machine.write("~/.ssh/id", "secret")
    env = {"PATH": machine.bin} if trouble == "missing" else {}
    around = () if env else ("bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--")
    probes = {"key": "read line < $R/.ssh/id; test $line", "runs": "true"}

    assert succeeding(machine, probes, env=env, around=around) == {"runs"}
    record = machine.audit("launch")[-1]
    assert (record["sandbox"]["backend"], record["degraded"]) == ("landlock", ["sandbox-hardening"])
    launch = (*around, "acompose", "engineer", "shell", "-c", "true")
    done = machine.run(*launch, env=env | {"AGENT_COMPOSE_LANDLOCK_ABI": 0}, status=1)
    assert "sandbox refused the launch: there is no sandbox here" in done.stderr


def test_why_explains_paths_hosts_and_variables(machine):
    def why(subject, *flags):
        verdict = machine.json("why", subject, "--role", "engineer", "--json", *flags)
        return verdict["access"], verdict["remedy"], verdict["enforced"]

    assert why("~/.ssh/id") == ("hidden", "--allow ssh", True)
    assert why(".git/hooks/pre-commit", "--sandbox", "landlock") == ("read-only", "", False)
    assert why("$GH_TOKEN") == ("hidden", "--allow gh", True)
    set_rules(machine, network={"allow": ["*.example.com:443"]})
    assert why("https://me@api.example.com/x") == ("open", "", True)
    assert why("http://api.example.com") == ("denied", "--allow net:api.example.com", True)


def test_the_manual_lists_every_grant():
    section = (ROOT / "docs/sandbox.md").read_text().partition("## Grants")[2].partition("\n## ")[0]

    assert re.findall(r"^\| `(.+)` \| (.+) \|$", section, re.M) == [(name, each.what) for name, each in GRANTS.items()]


def test_another_worktrees_git_directory_is_pinned(machine):
    machine.run("git", "commit", "--allow-empty", "-m", "first")
    machine.run("git", "worktree", "add", "../linked")
    probes = {name: f"echo >> .git/worktrees/linked/{name}" for name in ("commondir", "gitdir", "config.worktree")}

    assert succeeding(machine, probes | {"commit": "git commit --allow-empty -m second"}) == {"commit"}
