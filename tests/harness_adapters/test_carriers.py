"""Claude Code's and Codex's carriers, on stores that are written by hand."""

import json
import resource
import sqlite3
from contextlib import closing

import pytest

from harness_adapters.claude import carrier as claude
from harness_adapters.codex import carrier as codex
from harness_adapters.shared.carrying import Carry

OURS, THEIRS, NEW = (f"0000000{number}-0000-0000-0000-000000000000" for number in (1, 2, 3))


@pytest.fixture
def job(tmp_path):
    for name in ("real", "own", "app/docs", "app/src", "app-docs"):
        (tmp_path / name).mkdir(parents=True)
    places = {"real": tmp_path / "real", "own": tmp_path / "own", "databases": tmp_path / "real"}
    return Carry(tmp_path / "own", places, (tmp_path / "app",))


def add(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(f"{json.dumps(line, default=str)}\n" for line in lines)
    return path


def rollout(side, thread, cwd=None, *texts):
    lines = [{"payload": {"id": thread, "cwd": cwd}}] * bool(cwd) + [{"payload": {"text": text}} for text in texts]
    return add(side / f"sessions/2027/01/02/rollout-2027-01-02T03-04-05-{thread}.jsonl", *lines)


def everything_in(side):
    return "".join(path.read_text(errors="replace") for path in sorted(side.rglob("*")) if path.is_file())


def threads(path, *rows):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("CREATE TABLE IF NOT EXISTS threads (id TEXT PRIMARY KEY, cwd TEXT, rollout_path TEXT)")
        connection.executemany("REPLACE INTO threads VALUES (?, ?, '')", [(each, str(cwd)) for each, cwd in rows])
        return dict(connection.execute("SELECT id, cwd FROM threads"))


def test_codex_carries_out_nothing_but_this_repositorys_conversations(job, tmp_path):
    real, own, app, other = tmp_path / "real", tmp_path / "own", tmp_path / "app", tmp_path / "app-docs"
    rollout(real, OURS, app, "OURS-TEXT")
    theirs = rollout(real, THEIRS, other, "FOREIGN-TEXT")
    add(real / "history.jsonl", {"session_id": THEIRS, "text": "FOREIGN-TEXT"})
    threads(real / "state_5.sqlite", (OURS, app), (THEIRS, other))
    threads(own / "own/state_5.sqlite")
    codex.carry(job)
    assert "OURS-TEXT" in everything_in(own) and "FOREIGN-TEXT" not in everything_in(own)
    before = everything_in(real)

    rollout(own, THEIRS, app, "PLANTED")
    add(rollout(own, OURS), {"type": "turn_context", "payload": {"cwd": other, "text": "PLANTED"}})
    rollout(own, NEW, f"{app}/../app-docs", "PLANTED")
    (own / "sessions/2027/01/03").symlink_to(theirs.parent)
    add(own / "own/history.jsonl", {"session_id": THEIRS, "text": "PLANTED"})
    threads(own / "own/state_5.sqlite", (OURS, other), (THEIRS, app), (NEW, app))
    codex.carry(job)

    assert everything_in(real) == before


def test_codex_follows_archiving_and_the_users_deletions_and_keeps_both_of_two_endings(job, tmp_path):
    real, own, app = tmp_path / "real", tmp_path / "own", tmp_path / "app"
    forked, archived, deleted = (rollout(real, thread, app, "FIRST") for thread in (OURS, THEIRS, NEW))
    codex.carry(job)

    rollout(real, OURS, None, "BARE-ENDING")
    rollout(own, OURS, None, "SEATS-ENDING")
    (own / "archived_sessions").mkdir()
    rollout(own, THEIRS).rename(own / "archived_sessions" / archived.name)
    deleted.unlink()
    codex.carry(job)

    assert "BARE-ENDING" in forked.read_text() == rollout(own, OURS).read_text()
    assert "SEATS-ENDING" in everything_in(own / "set-aside")
    assert not archived.exists() and (real / "archived_sessions" / archived.name).exists()
    assert not deleted.exists() and not list(own.rglob(deleted.name))


def test_a_carry_that_runs_out_of_room_is_completed_by_the_next(job, tmp_path):
    real, own, app = tmp_path / "real", tmp_path / "own", tmp_path / "app"
    users = rollout(real, OURS, app, "FIRST")
    codex.carry(job)
    seats = rollout(own, OURS, None, "long " * 20_000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            codex.carry(job)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    codex.carry(job)

    assert users.read_text() == seats.read_text() and users.stat().st_size > 100_000


def test_claude_carries_this_repositorys_prompts_checkpoints_and_new_folders_only(job, tmp_path):
    real, own, app, other = tmp_path / "real", tmp_path / "own", tmp_path / "app", tmp_path / "app-docs"
    for session, cwd, text in ((OURS, app, "OURS"), (THEIRS, other, "FOREIGN")):
        add(real / f"projects/{claude.project_name(cwd)}/{session}.jsonl", {"cwd": cwd})
        add(real / "history.jsonl", {"project": cwd, "display": f"{text}-PROMPT", "contentHash": text})
        add(real / f"paste-cache/{text}.txt", f"{text}-PASTE")
        add(real / f"file-history/{session}/a@v1", f"{text}-FILE")
    add(real / f"projects/{claude.project_name(app)}/{THEIRS}.jsonl", {"cwd": app})
    add(own / "own/history.jsonl", {"project": other, "display": "PLANTED"}, {"project": app, "display": "SEATS"})
    add(own / f"file-history/{THEIRS}/b@v1", "PLANTED")
    add(own / f"projects/{claude.project_name(app / 'docs')}/{NEW}.jsonl", {"cwd": app / "docs", "text": "PLANTED"})
    add(own / f"projects/{claude.project_name(app / 'src')}/{NEW}.jsonl", {"cwd": app / "src", "text": "NEW-TEXT"})
    add(own / f"projects/{claude.project_name(app / 'src')}/memory/MEMORY.md", "PLANTED")

    claude.carry(job)
    claude.carry(job)

    seats, users = everything_in(own), everything_in(real)
    assert all(f"OURS-{part}" in seats and f"FOREIGN-{part}" not in seats for part in ("PROMPT", "PASTE", "FILE"))
    assert (users.count("SEATS"), users.count("NEW-TEXT"), users.count("PLANTED")) == (1, 1, 0)

    (real / "history.jsonl").write_text("")
    claude.carry(job)
    assert (real / "history.jsonl").read_text() == "" and "PROMPT" not in (own / "own/history.jsonl").read_text()
