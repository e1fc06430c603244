import json
import resource

import jsonschema
import pytest

from policies.audit import EVENTS, Outline, json_schema
from supervisor.base import audit_log
from supervisor.base.audit_log import flag_names
from tests.audit.ledger import line
from tests.rig.machine import ROOT

SCHEMA = json.loads((ROOT / "docs/schemas/audit.json").read_text())


def test_the_published_schema_is_current():
    assert json_schema() == SCHEMA


def test_the_outline_names_only_fields_that_records_have():
    fields = {name for record in SCHEMA["$defs"].values() for name in record["properties"]}

    assert Outline.__annotations__.keys() <= fields


def test_records_match_the_schema_and_the_log_is_private(machine):
    odd = machine.project / 'caf\udce9 "x"\n'
    odd.mkdir()
    machine.acompose("engineer", "shell", "-c", "true", cwd=odd, env={"AGENT_COMPOSE_MODEL_TIER": 'ti"ny\u00e9'})
    machine.acompose("nobody", "shell", status=1)
    machine.ended()

    for record in machine.audit():
        jsonschema.validate(record, SCHEMA)
    assert machine.audit("launch")[0]["cwd"] == str(odd)
    assert len(machine.audit("refused")) == len(machine.audit("exit")) == 1
    assert [log.stat().st_mode & 0o777 for log in machine.state.glob("audit/*")] == [0o600]


def test_a_record_that_does_not_fit_leaves_no_fragment(machine):
    machine.acompose("engineer", "shell", "-c", "true")
    machine.ended()
    (log,) = machine.state.glob("audit/*")
    log.write_text(log.read_text() * 200)
    limit = log.stat().st_size + 100

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = machine.acompose("engineer", "shell", "-c", "echo up", preexec_fn=fill)

    assert "audit did not load" in done.stderr
    assert (done.stdout, log.stat().st_size) == ("up\n", limit - 100)


def test_only_flag_names_are_logged():
    args = ["-p", "a prompt", "--model=secret", "-ksecret", "- a list item", "--not a flag", "--", "--later"]

    assert flag_names(args) == ["-p", "--model", "-k"]


@pytest.mark.parametrize("text", ["plain", 'q"', "back\\", "line\n", "\x7f", "é😀", "\udcff", None])
def test_any_text_is_one_line_of_json(tmp_path, text):
    audit_log.record(str(tmp_path), "a", 1, "me", {"event": "exit", "role": text})

    (written,) = next(tmp_path.glob("audit/*.jsonl")).read_text("ascii").splitlines()
    assert json.loads(written)["role"] == text


@pytest.mark.parametrize("event", EVENTS)
def test_the_records_that_tests_make_up_match_the_schema(event):
    jsonschema.validate(json.loads(line("a", event)), SCHEMA)
