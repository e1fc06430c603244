"""Proving that an installed harness gets its role's context and servers, and no others."""

import json
from pathlib import Path

from harness_adapters.protocol import MOCK_KEY, Adapter
from policies.errors import Failure
from policies.world import World
from supervisor.doctor.mock_model import MockModel
from supervisor.doctor.trial import WORKSPACE, last_error_line, launch, launch_record, throwaway_home

_TIMEOUT_SECONDS = 90
_USERS, _PROJECTS = "The user's own trial rule.", "The project's own trial rule."


def faults(world: World, adapter: Adapter) -> list[str]:
    """What went wrong in one run against a mock model. Raises `Failure` if there was no run."""
    with throwaway_home() as home, MockModel() as model:
        run = adapter.mock_run(model.url)
        work = home / WORKSPACE
        inventory = {
            "roles": {"command": _marker(work, "roles")},
            "others": {"command": _marker(work, "others"), "x-aos": {"roles": ["writer"]}},
        }
        files = {
            **{name: json.dumps(data) for name, data in run.files.items()},
            run.config: run.text(run.own_server(_marker(work, "own"))),
            adapter.layout.home.instructions: _USERS,
            f"{WORKSPACE}/AGENTS.md": _PROJECTS,
            f"{WORKSPACE}/.git/HEAD": "ref: refs/heads/main\n",
            ".mcporter/mcporter.json": json.dumps({"mcpServers": inventory}),
        }
        for name, text in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        # Whatever else it tries to reach ends at the mock too.
        env = {**run.env, "OPENAI_API_KEY": MOCK_KEY, "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
        done = launch(world, home, ["engineer", adapter.name, *run.args, "hi"], env, _TIMEOUT_SECONDS)
        if not model.requests:
            raise Failure(f"{adapter.name} never reached the mock model: {last_error_line(done)}; run it to see why")
        launch_record(home)
        heard, started = model.heard(), {path.suffix[1:] for path in work.glob("started.*")}
    found = {
        "the role's instructions did not arrive": "## Startup status" not in heard,
        "the role's skills did not arrive": "role-engineer" not in heard,
        "another role's skills arrived": "role-writer" in heard,
        "the user's instructions did not arrive": _USERS not in heard,
        "the project's instructions did not arrive": _PROJECTS not in heard,
        "the role's server did not start": "roles" not in started,
        "a server outside the role started": bool(started - {"roles"}),
    }
    return [fault for fault, happened in found.items() if happened]


def _marker(work: Path, name: str) -> list[str]:
    """A server that only shows that it was started."""
    return ["/bin/sh", "-c", 'true > "$0"', str(work / f"started.{name}")]
