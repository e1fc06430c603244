"""Run inside a seat, beside a copy of `bad_input.py`: sends its keeper spoilt requests of one kind.

Usage: bad_requests.py KIND ROUNDS [REMOTE]. It fails if the keeper neither answers nor hangs up.
"""

import contextlib
import json
import os
import random
import socket
import subprocess
import sys
import tempfile

from bad_input import damaged, spoilt_json

from supervisor.base.keeper_client import ASK_PIPE, git_address

KIND, ROUNDS, REMOTE = sys.argv[1], int(sys.argv[2]), sys.argv[-1]
TOKEN, _, DIRECTORY = os.environ["AGENT_COMPOSE_KEEPER"].partition(":")
TASK = {"name": "a", "group": "", "dispatch_id": "", "agent": "", "role": "", "is_bare": False, "args": ["x"]}
TEXT = {"$bytes": "6869"}
REQUESTS = {
    "launch": {"cwd": os.getcwd(), "variables": {"AGENT_COMPOSE_VERBOSE": "1"}, "words": ["engineer", "shell"]},
    "dispatch": TASK | {"allow": [], "limits": {"minutes": "1"}, "has_window": False, "dry_run": True, "prompt": TEXT},
    "children": {"verb": "wait", "names": ["a"], "switches": ["any"], "timeout": 0.1, "text": TEXT, "limits": {}},
    "propose": {"proposal": "{}"},
}
dice = random.Random(17)


def framed(body):
    return len(body).to_bytes(4) + body


def exchange(key, name, body, stdin=b"", after=b"", is_patient=False):
    greeting, answer = framed(json.dumps({"key": key, "request": name}).encode()), b""
    is_patient = is_patient or dice.random() < 0.9
    with socket.socket(socket.AF_UNIX) as keeper, tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as sink:
        source.write(stdin)
        source.seek(0)
        keeper.settimeout(60)
        keeper.connect("keeper")
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            keeper.sendall(greeting)
            sent = socket.send_fds(keeper, [body], [source.fileno(), sink.fileno(), sink.fileno()]) if body else 0
            keeper.sendall(body[sent:] + after)
            keeper.shutdown(socket.SHUT_WR)
            while is_patient and (more := keeper.recv(1 << 16)):
                answer += more
    assert b"the keeper failed" not in answer, (name, body[:300], stdin[:300])


def spoilt(message):
    body = framed(spoilt_json(dice, message))
    return damaged(dice, body) if dice.random() < 0.1 else body


def packets(*lines):
    return b"".join(b"%04x%s" % (len(line) + 4, line) for line in lines) + b"0000"


def request():
    name = dice.choice(list(REQUESTS))
    later = dice.choice([{"kind": "launched"}, {"kind": "entered"}, {"kind": "audit", "outcomes": {}, "reasons": {}}])
    if name == "launch" and dice.random() < 0.5:
        exchange(TOKEN, name, framed(json.dumps(REQUESTS[name]).encode()), after=spoilt(later))
    else:
        exchange(TOKEN, name, spoilt(REQUESTS[name]))


def ask():
    with open(ASK_PIPE, "wb") as pipe:
        pipe.write(spoilt_json(dice, {"id": "a1", "kind": "ask", "word": "net:a.invalid", "why": "because"}) + b"\n")


def push_to(new):
    command = b"%s %s refs/heads/main\0 report-status side-band-64k push-options" % (HEAD, new)
    return packets(command) + packets(b"ci.skip") + EMPTY_PACK


def git():
    """Every push here is one that the seat may not make, whole or spoilt."""
    name, action = dice.choice([("git-push", "receive-pack")] * 3 + [("git-fetch", "upload-pack")])
    message = {"action": action, "subject": REMOTE, "protocol": "version=2"}
    stdin = packets(b"command=ls-refs\n") if action == "upload-pack" else push_to(dice.choice([b"0" * 40, PARENT]))
    roll = dice.random()
    body = spoilt(message) if roll < 0.3 else framed(json.dumps(message).encode())
    stdin = stdin if roll < 0.5 else damaged(dice, stdin)
    exchange(git_address(TOKEN), name, body, stdin, spoilt({"$bytes": "00"}) + framed(b"null"))


if KIND == "git":
    HEAD, PARENT = subprocess.check_output(["git", "rev-parse", "HEAD", "HEAD^"]).split()
    EMPTY_PACK = subprocess.check_output(["git", "pack-objects", "--stdout"], input=b"")
os.chdir(DIRECTORY)
if KIND == "git":  # a forced push, whose proof of ancestry breaks off
    forced = framed(json.dumps({"action": "receive-pack", "subject": REMOTE, "protocol": ""}).encode())
    exchange(git_address(TOKEN), "git-push", forced, push_to(PARENT), framed(b"{"), is_patient=True)
for _ in range(ROUNDS):
    {"request": request, "ask": ask, "git": git}[KIND]()
