import json
import os
from datetime import datetime
from itertools import islice

import pexpect
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.audit import EVENTS
from supervisor.audit.logs import MAX_LINE_BYTES
from supervisor.audit.reader import EVERYTHING, DamagedLines, Filter, follow, full_record, latest, records
from tests.audit.ledger import line


def ids(entries):
    return "".join(outline["launch_id"] for outline, _ in entries)


def listed(machine, *args, **options):
    return "".join(
        json.loads(row)["launch_id"] for row in machine.acompose("audit", *args, **options).stdout.splitlines()
    )


@pytest.fixture
def history(log):
    log.add("a", at="2026-03-01T10:00Z")
    log.add("b", "refused", at="2026-03-01T23:00Z", role="writer")
    log.add("c", at="2026-03-02T01:00Z", role="writer", degraded=["person"])
    log.add("d", "exit", at="2026-03-02T02:00Z", role="writer", exit_code=None, signal=9, changed=["x/.git/config"])
    log.add("e", "network-denied", at="2026-03-03T00:00Z")
    log.add("f", "dispatch", at="2026-03-03T01:00Z")


@pytest.mark.parametrize(
    ("flags", "found"),
    [
        ("", "abcdef"),
        ("--role Writer --event launch,exit", "cd"),
        ("--role writer --role engineer -n 4", "bcde"),
        ("--degraded", "c"),
        ("--since 2026-03-02T01:00Z --until 2026-03-03T00:00Z", "cd"),
        ("--until 2026-03-01", "abcd"),  # that day ends at 05:00 UTC
    ],
)
def test_filters(machine, history, flags, found):
    assert listed(machine, "--json", *flags.split(), env={"TZ": "EST5"}) == found


def test_each_event_is_described_in_local_time(machine, history):
    rows = [" ".join(row.split()) for row in machine.acompose("audit", env={"TZ": "EST5"}).stdout.splitlines()]

    assert rows[1:] == [
        "2026-03-01 05:00:00 a launch engineer claude /src/shop",
        "2026-03-01 18:00:00 b refused writer claude policy: not allowed",
        "2026-03-01 20:00:00 c launch writer claude /src/shop degraded: person",
        "2026-03-01 21:00:00 d exit writer claude SIGKILL after 1m30s changed: x/.git/config",
        "2026-03-02 19:00:00 e network-denied engineer - example.com:443 not listed",
        "2026-03-02 20:00:00 f dispatch - - fix: claude on fix in /src/fix",
    ]


def test_the_summary_counts_each_cause(machine, history, log):
    log.append(b"junk\n")

    summary = machine.json("audit", "summary", "--json")
    text = machine.acompose("audit", "summary", "--role", "writer").stdout

    assert (summary["records"], summary["damaged"], summary["events"]["launch"]) == (6, 1, 2)
    assert (summary["first"][:13], summary["last"][:13]) == ("2026-03-01T10", "2026-03-03T01")
    assert summary["denied_destinations"] == {"example.com:443": 1}
    assert "writer claude 1 0 1 1 1 1 1m30s Did not load: person (1) Refused by: policy (1)" in " ".join(text.split())


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        ("--event lanch", 2, "did you mean 'launch'"),
        ("--role enginer", 1, "did you mean 'engineer'"),
        ("--since 1h --until 2h", 2, "swap them"),
        ("--role writer summary", 2, "options go after"),
        ("--role writer", 0, "no record matches"),
    ],
)
def test_a_question_without_an_answer_says_why(machine, flags, status, said):
    done = machine.acompose("audit", *flags.split(), status=status)

    assert said in done.stderr
    assert not done.stdout


@pytest.mark.parametrize("skip_steps", [False, True])
@pytest.mark.parametrize("wanted", [EVERYTHING, Filter(roles=("engineer",))])
@pytest.mark.parametrize(
    "damaged",
    [
        pytest.param(line("x")[:900] + b"\n", id="cut"),
        pytest.param(line("x", role="writer")[:900], id="cut-then-appended-to"),
        pytest.param(line("x")[:900] + b"\0" * 50 + line("x")[950:], id="zeros"),
        pytest.param(b"\0" * (MAX_LINE_BYTES * 2 + 5) + b"\n", id="huge"),
        pytest.param(b"[" * 100_000 + b"\n", id="deep"),
        pytest.param(line("x", degraded=7), id="wrong-type"),
        b"\xff\xfe\n",
        b"{}\n",
    ],
)
def test_a_damaged_line_is_named_and_costs_no_other_record(world, log, damaged, wanted, skip_steps):
    path, said = log.append(line("a") + damaged + line("b")), []

    assert ids(records(world, wanted, DamagedLines(said.append), skip_steps=skip_steps)) == "ab"
    assert said == [f"warning: {path}:2: skipped a damaged record"]


def test_a_log_that_an_editor_saved_reads_the_same(world, log):
    spaced = json.dumps(json.loads(line("b")), sort_keys=True).encode()
    log.append(b"\xef\xbb\xbf" + line("a").strip() + b"\r\n\r\n" + spaced + b"\n" + line("c").strip())
    damage = DamagedLines()

    assert ids(records(world, Filter(roles=("engineer",), events=("launch",)), damage, skip_steps=True)) == "abc"
    assert damage.count == 0


def test_a_record_in_the_file_of_an_earlier_day_is_found_by_its_own_time(world, log):
    log.add("a", at="2026-03-02T00:05Z", day="2026-03-01")
    os.utime(log.append(b"would be named if read\n", "2026-02-01"), (0, 0))
    damage = DamagedLines()

    assert ids(records(world, Filter(since=datetime.fromisoformat("2026-03-02T00:00Z")), damage)) == "a"
    assert ids(latest(world, EVERYTHING, damage, 1)) == "a"
    assert damage.count == 0


TEXT = st.sampled_from(["a", "ab", "é", '"role":"a"', '"degraded":["', "\udcff"])


@given(
    st.builds(
        line, TEXT, st.sampled_from(EVENTS), role=st.none() | TEXT, cwd=TEXT, degraded=st.lists(TEXT, max_size=1)
    ),
    st.builds(
        Filter,
        roles=st.tuples() | st.tuples(TEXT),
        events=st.tuples() | st.tuples(st.sampled_from(EVENTS)),
        degraded=st.booleans(),
        id_prefix=st.just("") | TEXT,
    ),
)
def test_the_sieve_agrees_with_the_filter(text, wanted):
    assert full_record(text)
    assert (wanted.prefilter() or bool)(text) == wanted.test()(json.loads(text))


def test_record_text_stays_text(machine, log):
    nasty = "/\x1b]0;x\x07\x9b\u202e\n[red]\udcff"
    log.add("a", workspace=nasty, cwd=nasty, role=nasty, degraded=[nasty])
    log.append(json.dumps(json.loads(line("b", workspace="/\x9b2J")), ensure_ascii=False).encode() + b"\n")

    for args in ([], ["--json"], ["summary"], ["show", "a"]):
        done = machine.acompose("audit", *args)
        assert "[red]" in done.stdout
        assert done.stdout.replace("\n", "").isprintable()
        assert not done.stderr


def test_a_terminal_gets_the_last_records_and_a_pipe_all(machine, log):
    log.append(b"".join(line(f"n{number}x") for number in range(3000)))

    with machine.terminal("acompose", "audit") as terminal:
        shown = terminal.read()

    assert (shown.count("/src/shop"), "--all" in shown, "n2999x" in shown) == (50, True, True)
    assert machine.acompose("audit").stdout.count("/src/shop") == 3000
    assert machine.run("sh", "-c", "acompose audit | head -n 1").stderr == ""


def test_following_goes_on_across_midnight(machine, log):
    log.add("first", day="2026-03-01")

    with machine.terminal("acompose", "audit", "--follow", "--role", "engineer") as terminal:
        terminal.expect("first")
        log.add("other", day="2026-03-02", role="writer")
        log.add("nextday", day="2026-03-02")
        terminal.expect("nextday")
        assert "other" not in terminal.before
        log.add("late", day="2026-03-01")
        terminal.expect("late")
        terminal.sendintr()
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0


def test_following_waits_for_the_rest_of_a_line_and_survives_truncation(world, log):
    old, said = log.add("a", day="2026-03-01"), []
    path = log.append(line("b") + (half := line("c"))[:500])
    stream = follow(world, EVERYTHING, DamagedLines(said.append), 1)

    assert ids(islice(stream, 1)) == "b"
    log.append(half[500:])
    log.append(b"junk\n", "2026-03-01")
    assert ids(islice(stream, 1)) == "c"
    path.write_bytes(line("d"))
    assert ids(islice(stream, 1)) == "d"
    assert said == [f"warning: {old}:2: skipped a damaged record"]
