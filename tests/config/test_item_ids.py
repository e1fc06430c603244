import pytest

from supervisor.config.suggestions import suggested_config
from supervisor.webapp.submission import Submission

PAIRS = [
    ("Never use ==", "Never use ++"),
    ("Never write ✅", "Never write ❌"),
    ("Never write कि", "Never write की"),
    ("Always " + "very " * 15 + "short", "Always " + "very " * 15 + "long"),
    ("Use the name Id", "Use the name ID"),
]


def texts(machine):
    return [item["text"] for item in machine.json("config", "get", "languages.c.items", "--json")["value"]]


@pytest.mark.parametrize("scope", ["workspace", "user"])
def test_two_rules_stay_two_and_the_first_keeps_its_plain_id(machine, scope):
    first = machine.acompose("config", "add", "c", "rule", "Never use ==", "--enforced", "--scope", scope)
    second = machine.acompose("config", "add", "c", "rule", "Never use ++")
    again = machine.acompose("config", "add", "c", "rule", "never use  ++")

    assert first.stdout.startswith("Added languages.c.items.never-use in")
    assert again.stdout == second.stdout.replace("Added", "Replaced")
    assert texts(machine) == ["Never use ==", "never use  ++"]


def test_removing_a_rule_leaves_a_different_one_of_another_language(machine):
    machine.acompose("config", "add", "js", "rule", "Never use ==")
    machine.acompose("config", "add", "c", "rule", "Never use ++")

    machine.acompose("config", "remove", "never-use")

    assert texts(machine) == ["Never use ++"]


def test_rules_that_got_one_id_in_files_written_apart_both_reach_the_seat(machine):
    for path, text in (("~/.oxagen/managed.json", "Never use =="), (".oxagen/workspace.json", "Never use ++")):
        item = {"id": "never-use", "kind": "rule", "text": text, "origin": "manual"}
        machine.write(path, {"languages": {"c": {"items": [item]}}})

    prompt = machine.acompose("config", "prompt").stdout
    second = machine.json("config", "get", "languages.c.items", "--json")["value"][1]
    machine.acompose("config", "remove", second["id"])

    assert "Never use ==" in prompt and "Never use ++" in prompt
    assert texts(machine) == ["Never use =="]


def test_an_id_that_is_given_still_replaces_a_rule_of_another_scope(machine):
    machine.acompose("config", "add", "c", "rule", "Use tabs", "--scope", "user")
    machine.acompose("config", "add", "c", "rule", "Use spaces", "--id", "use-tabs")

    assert texts(machine) == ["Use spaces"]


def test_a_scan_proposes_every_different_rule_once(machine, world):
    rules = [text for pair in PAIRS for text in pair]
    machine.write("AGENTS.md", "".join(f"- {text}\n" for text in rules * 2))

    items = suggested_config(world(), machine.project)["languages"]["general"]["items"]

    assert [item["text"] for item in items] == rules


@pytest.mark.parametrize("pair", PAIRS)
def test_a_form_gives_different_rules_different_ids(pair):
    fields = [("languages", "a"), ("languages.a:key", "c")]
    for row, text in zip("xy", pair, strict=True):
        fields += [("languages.a.items", row), (f"languages.a.items.{row}.text", text)]

    first, second = Submission(fields).applied({}, ("languages",))["languages"]["c"]["items"]

    assert first["id"] != second["id"]
