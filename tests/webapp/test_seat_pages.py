import re

from tests.rig.server import Server


def text_of(answer):
    return " ".join(re.sub(r"<[^>]*>", " ", answer.raise_for_status().text.partition("<main")[2]).split())


def test_the_pages_show_the_seats_refusals_and_degraded_steps_of_the_servers_own_machine(machine):
    machine.inventory()
    machine.write(machine.bin / "claude", "#!/bin/sh\necho ready\nread line\n", 0o755)
    machine.write(".oxagen/workspace.json", "{nope")
    with Server(machine) as server:
        browser = server.session("admin")
        assert "No seat matches" in text_of(browser.get("/seats"))
        machine.write("~/.oxagen/managed.json", {"launch": {"roles": ["engineer", "<b>"], "pause": "never"}})
        machine.acompose("writer", "claude", status=1)
        refusal = browser.get(f"/seats/{machine.audit('refused')[0]['launch_id']}")
        with machine.terminal("acompose", "engineer", "claude") as seat:
            seat.expect("ready")
            timeline = browser.get(f"/seats/{machine.audit('launch')[0]['launch_id']}")
            with next(machine.state.glob("audit/*.jsonl")).open("a") as log:
                log.write("damaged\n")

            overview = text_of(browser.get("/seats"))

        assert "engineer · claude" in overview.partition("Running on the server")[2].partition("Filter")[0]
        for fact in ("Launches 1", "Refusals 1", "policy 1", "workspace-context 1", "Refused policy: launch.roles"):
            assert fact in overview
        assert "policy refused" in text_of(refusal) and "&lt;b&gt;" in refusal.text
        assert "workspace-context warned" in text_of(timeline)
        assert browser.get("/seats/none").status_code == 404
