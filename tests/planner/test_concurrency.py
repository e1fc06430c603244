"""Launches that race, die or run out of disk."""

import contextlib
import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from tests.rig.provider import HOST_CONFIG, SKILLS, refresh, with_provider, write_request


def test_sixty_four_launches_give_one_bundle_for_each_distinct_input(machine):
    with_provider(machine, 20)
    writer = write_request(machine, "writer")
    writer = writer.rename(writer.with_name("writer.kdl"))
    engineer = write_request(machine)
    count = "ls .claude/skills | grep -c ^skill-; ls .claude/skills | grep ^role-"
    kinds = [
        (("compose", engineer, "--layout", "claude", "--", "sh", "-c", count), "engineer"),
        (("compose", engineer, "--layout", "claude", "--target", "a", "--", "sh", "-c", f"cd a; {count}"), "engineer"),
        (("compose", writer, "--layout", "claude", "--target", "b", "--", "sh", "-c", f"cd b; {count}"), "writer"),
        (
            ("reviewer", "shell", "-c", f"cd $AGENT_COMPOSE_SESSION_HOME; {count.replace('.claude', '.agents')}"),
            "reviewer",
        ),
    ] * 16

    with ThreadPoolExecutor(64) as pool:
        outputs = list(pool.map(lambda kind: machine.acompose(*kind[0], timeout=600).stdout, kinds))

    records = machine.audit("launch")
    assert outputs == [f"20\nrole-{role}\n" for _, role in kinds]
    assert sum(record["warm"] for record in records) >= 16
    assert len({record["launch_id"] for record in records}) == 64
    assert [record["degraded"] for record in records] == [[]] * 64
    assert len([path for path in (machine.state / "bundles").iterdir() if path.is_dir()]) == 3


def test_a_kill_at_any_point_leaves_whole_files_and_the_next_launch_succeeds(machine):
    chance = random.Random(0)
    with_provider(machine, 100)
    show = ("sh", "-c", "cat .claude/skills/skill-*/SKILL.md | grep ^Version | uniq -c")
    machine.acompose(*refresh(machine, "true"))

    for version in range(8):
        for number in range(100):
            machine.skill(SKILLS, f"skill-{number}", f"Version {version}.")
        watched = machine.state / "bundles" if version % 2 else machine.path(".agent-compose")
        before = watched.stat().st_mtime_ns
        argv = [machine.bin / "acompose", *refresh(machine, "true")]
        with subprocess.Popen(argv, env=machine.env, cwd=machine.project, start_new_session=True) as launch:
            while launch.poll() is None and watched.stat().st_mtime_ns == before:
                time.sleep(0.001)
            time.sleep(chance.random() / 50)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(launch.pid, signal.SIGKILL)

        assert all(
            path.read_text().rstrip().endswith(".") for path in machine.project.glob(".claude/skills/skill-*/SKILL.md")
        )
        assert machine.acompose(*refresh(machine, *show)).stdout.split() == ["100", "Version", f"{version}."]


def test_a_full_disk_leaves_the_old_projection_and_the_next_launch_succeeds(machine):
    with_provider(machine)
    machine.path(HOST_CONFIG).unlink()
    launch = " ".join(map(str, ["acompose", *refresh(machine, "tail", "-n1", ".claude/skills/skill-0/SKILL.md")]))
    script = f"""set -e
        mkdir small; mount -t tmpfs -o size=1m small small; cd small
        {launch}
        echo Newer. >> {machine.path(SKILLS / "skill-0/SKILL.md")}
        cat /dev/zero > filler || true
        {launch}
        rm filler
        {launch}"""

    done = machine.run("unshare", "--map-root-user", "--mount", "sh", "-c", script)

    assert done.stdout.splitlines() == ["", "", "Newer."]
    assert "role-composition did not load" in done.stderr
    assert "No space left on device" in done.stderr
