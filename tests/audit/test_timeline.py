from supervisor.audit.reader import full_record
from supervisor.audit.timeline import bars_of, spans_of
from tests.audit.ledger import line, steps


def spans(warm=False, **milliseconds):
    timed = steps(**{name: {"duration_ms": value} for name, value in milliseconds.items()})
    return {span.step["name"]: span for span in spans_of(full_record(line("a", steps=timed, warm=warm)))}


def test_independent_steps_overlap_and_the_hand_off_comes_last():
    found = spans(launch_depth=1, state_directory=2, policy=10, person=30, host_converge=5, role_composition=8, audit=1)

    names = (
        "launch-depth",
        "state-directory",
        "policy",
        "person",
        "host-converge",
        "role-composition",
        "card",
        "audit",
    )
    assert [found[name].start_ms for name in names] == [0, 0, 2, 2, 12, 32, 40, 40]


def test_the_hand_offs_steps_are_in_the_order_in_which_it_runs_them():
    def last_three(audit_class):
        launch = full_record(line("a", steps=steps(audit={"class": audit_class})))
        return [span.step["name"] for span in spans_of(launch)][-3:]

    assert last_three("warn") == ["card", "launch-pause", "audit"]
    assert last_three("refuse") == ["card", "audit", "launch-pause"]


def test_a_warm_launch_shows_only_the_steps_that_ran():
    found = spans(warm=True, sandbox=10, audit=1)

    assert [found[name].start_ms for name in ("policy", "sandbox", "audit")] == [None, 0, 10]


def test_the_pause_does_not_set_the_scale():
    found = spans(policy=10, sandbox=20, launch_pause=60_000)

    bars = dict(zip(found, bars_of(list(found.values())), strict=True))
    assert (bars["policy"], bars["sandbox"]) == ("#" * 10, " " * 10 + "#" * 20)


def test_a_real_launch_is_shown_with_what_became_of_it(machine, log):
    machine.acompose("--sandbox", "off", "engineer", "shell", "-c", "true")
    (launch,) = machine.audit("launch")
    log.add(launch["launch_id"], "network-denied")

    text = machine.acompose("audit", "show", launch["launch_id"][:5].upper()).stdout
    shown = machine.json("audit", "show", launch["launch_id"], "--json")

    assert all(step["name"] in text for step in launch["steps"])
    assert "###" in text
    assert "example.com:443" in text
    assert shown["records"][0] == launch
    assert len(shown["timeline"]) == len(launch["steps"])


def test_an_id_must_name_one_launch(machine, log):
    log.add("ab1")
    log.add("ab2", "refused")

    assert "ab1, ab2" in machine.acompose("audit", "show", "ab", status=1).stderr
    assert "no launch" in machine.acompose("audit", "show", "b", status=1).stderr
    assert "policy refused: not allowed" in machine.acompose("audit", "show", "ab2").stdout
