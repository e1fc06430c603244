"""A seat writes what its record is read from, so that may be anything."""

import json
import os
import time
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness_adapters.claude import activity as claude
from harness_adapters.codex import activity as codex
from harness_adapters.gemini import activity as gemini
from harness_adapters.goose import activity as goose
from harness_adapters.opencode import activity as opencode
from harness_adapters.pi import activity as pi
from harness_adapters.shared.activity import Tally
from supervisor.activity.seat_files import SeatFiles
from supervisor.base.channel import decode, encode

KEYS = """type message usage content id name input model payload arguments call_id output item error data tokens cache
state status text tool callID time finish toolCall toolResult value input_tokens output_tokens command
toolCalls args cached role stopReason""".split()  # noqa: SIM905
WORDS = """tool_use tool_result token_usage_record event_msg response_item function_call function_call_output
task_complete item_completed AgentMessage tool text toolRequest toolResponse""".split()  # noqa: SIM905
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=6),
    max_leaves=12,
)
# It stands in for Claude, and writes the transcript that a test gives it.
WRITER = """#!/bin/sh
folder=$CLAUDE_CONFIG_DIR/projects/$(pwd | tr -c 'A-Za-z0-9\\n' -)
mkdir -p "$folder" "$CLAUDE_CONFIG_DIR/sessions"
echo '{"sessionId": "one"}' > "$CLAUDE_CONFIG_DIR/sessions/$$.json"
eval "$SCRIPT"
"""


def said(text, key, **usage):
    message = {"id": key, "model": "claude-sonnet-4-5", "content": [{"type": "text", "text": text}], "usage": usage}
    return json.dumps({"type": "assistant", "timestamp": "2999-01-01T00:00:00Z", "message": message}) + "\n"


@settings(max_examples=30)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=8))
def test_no_shape_of_entry_stops_a_reader(entry):
    tally = Tally()

    claude._from_the_model(tally, entry, 1)
    claude._to_the_model(tally, entry, 1)
    codex._take(tally, entry, 1, True)
    gemini._from_the_model(tally, entry, 1, "")
    pi._note(tally, {"message": entry | {"role": "assistant"}}, 1)
    goose._take_block(tally, entry, 1)
    opencode._take_message(tally, "key", entry, 1, True)
    opencode._take_part(tally, entry, 1, True)

    assert all(count >= 0 for _, usage in tally.uncounted for count in usage[2:7])
    assert isinstance(decode(encode(asdict(tally)))["report"], str | None)


def test_only_what_the_seat_can_write_is_read(tmp_path):
    own, store, closed = (tmp_path.resolve() / name for name in ("own", "store", "closed"))
    for folder in (own, store, closed):
        folder.mkdir()
        (folder / "log").write_text(f"{folder.name}\n")
    (own / "link").symlink_to(closed / "log")
    (store / "link").symlink_to(closed / "log")
    os.mkfifo(own / "pipe")
    files = SeatFiles({str(own): str(own), str(own / "mounted"): str(store)}, {})

    read = {
        name: list(files.new_lines(f"{own}/{name}")) for name in ("log", "mounted/log", "link", "mounted/link", "pipe")
    }

    assert {name: lines for name, lines in read.items() if lines} == {"log": [b"own\n"], "mounted/log": [b"store\n"]}
    assert files.modified(str(closed)) == {}


@pytest.mark.empty_home
def test_a_huge_or_broken_transcript_loses_only_its_bad_lines(machine, latest):
    machine.inventory()
    machine.write(machine.bin / "claude", WRITER, 0o755)
    machine.write("first", said("One.", "a", input_tokens=5, output_tokens=1) + "[" * 100_000 + "\n\xff\n")
    machine.write(
        "last", "\n" + said("Two.", "a", input_tokens=5, output_tokens=9) + said("x" * 100_000, "b", input_tokens=-1)
    )
    script = """cat first > "$folder/one.jsonl"; while [ ! -e go ]; do sleep 0.1; done
    truncate -s 80M "$folder/one.jsonl"; cat last >> "$folder/one.jsonl"; printf '{"cut' >> "$folder/one.jsonl" """

    with machine.terminal("acompose", "--no-pause", "engineer", "claude", env={"SCRIPT": script}) as seat:
        latest(seat, report="One.", conversation="one")
        machine.write("go", "")
        record = latest(is_settled=True)

    assert record["tokens"] == {"input": 5, "output": 9, "cache_read": 0, "cache_write": 0}
    assert record["dollars"] == pytest.approx((5 * 3 + 9 * 15) / 1e6)
    assert record["report"] == "x" * 64_000
    assert record["last_activity"] <= time.time()
    assert [path.suffix for path in machine.state.glob("secrets/records/*")] == [".json"]
