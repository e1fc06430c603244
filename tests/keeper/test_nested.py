import json

import jsonschema
import pytest

from tests.rig.machine import ROOT, eventually
from tests.rig.ordinary import each_account
from tests.sandbox.probes import as_harness, script, set_rules, succeeding


@each_account
@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_a_nested_seat_has_at_most_its_parents_reach_and_is_audited(machine, mode):
    for path in ("~/.ssh/id", "~/.aws/credentials", "~/private/diary"):
        machine.write(path, "secret")
    set_rules(machine, hide=["~/private"])
    probes = {
        "granted": "grep -q secret $R/.aws/credentials",
        "key": "grep -q secret $R/.ssh/id",
        "hidden": "grep -q secret $R/private/diary",
        "write": "touch new",
    }
    child = machine.write("child.sh", script(probes))
    parent = f"acompose engineer shell {child}"

    done = machine.acompose(
        "--sandbox", mode, "--allow=aws", "reviewer", "shell", "-c", parent, env={"R": machine.home}
    )

    assert done.stdout == "granted\n", done.stderr
    outer, inner = machine.audit("launch")
    assert (inner["parent_id"], inner["sandbox"]["workspace"]) == (outer["launch_id"], "read")
    eventually(lambda: len(machine.audit("exit")) == 2)


def test_a_nested_launch_that_asks_for_more_is_refused_on_the_record(machine):
    machine.write("~/.claude/.credentials.json", "{}")
    as_harness(machine, "claude")
    asks = ["--allow=ssh", "--allow=net:example.com", "--sandbox=off", "--sandbox=landlock", "--repo-scope"]
    probes = {ask: f"acompose {ask} engineer shell -c true" for ask in asks}
    probes |= {"harness": "acompose engineer claude true", "elsewhere": "cd /usr && acompose engineer shell -c true"}

    assert succeeding(machine, probes) == set()

    (parent,) = machine.audit("launch")
    assert [record["parent_id"] for record in machine.audit("refused")] == [parent["launch_id"]] * len(probes)
    for record in machine.audit("refused"):
        jsonschema.validate(record, json.loads((ROOT / "docs/schemas/audit.json").read_text()))


def test_a_nested_seat_gets_no_server_and_no_host_that_its_parent_lacks(machine, seat):
    machine.inventory(shared=machine.marker("shared"), db=machine.marker("db", "operator"))
    as_harness(machine, "claude")
    set_rules(machine, network={"allow": ["a.example"]})
    running = seat(harness="claude")
    set_rules(machine, network={"allow": ["a.example", "b.example"]})

    assert running.can("acompose operator claude true")

    child = machine.audit("launch")[-1]
    assert (child["role"], child["mcp"]["selected"]) == ("operator", ["shared"])
    assert set(child["sandbox"]["network"]) == set(running.record["sandbox"]["network"])


def test_the_keeper_stages_no_home_through_a_link_that_the_parent_planted(machine, seat):
    outside = machine.write("~/outside/file", "").parent
    outside.chmod(0o755)
    running = seat()
    assert running.can("acompose engineer shell -c true")
    assert running.can(
        'for home in "$AGENT_COMPOSE_SESSION_HOME"/.nested-*; do rm -r "$home" && ln -s $R/outside "$home"; done'
    )

    assert not running.can("acompose engineer shell -c 'touch $R/outside/new'")

    assert ([path.name for path in outside.iterdir()], outside.stat().st_mode & 0o777) == (["file"], 0o755)
