"""What people do during a soak. A scene takes the run, its own number and its own source of chance."""

import json
import time

from tests.rig.lived_in import secrets_in
from tests.rig.machine import eventually
from tests.rig.mcp_client import Client
from tests.rig.provider import refresh
from tests.soak.run import LOSES_ITS_KEEPER, PATIENCE, kill, kill_group

LINES = 3000
CACHES = ("~/.cache/uv/soak", "~/.tool")


def text_of(number):
    return "".join(f"{line}\n" for line in range(number, number + LINES + 1))


def context(run, number, chance):
    """A seat has its own role and the latest skills and settings."""
    oldest, role = run.version, chance.choice(["engineer", "engineer", "reviewer"])
    flags = chance.choice([(), ("--sandbox=off",), ("--sandbox=landlock",)])
    with run.seat(chance, *flags, role=role) as seat:
        in_skills = "cd $AGENT_COMPOSE_SESSION_HOME/.agents/skills"
        own, skill = seat.says(f"{in_skills}; ls -d role-*; tail -n1 skill-0/SKILL.md")
        assert own == f"role-{role}"
        (setting,) = seat.says("git config soak.version")
        for version in (skill, setting):
            assert int(version) >= oldest, f"{flags} saw version {version} after {oldest} was written"
        if flags != ("--sandbox=off",):
            assert not secrets_in(" ".join(seat.says("env; cat ~/.npmrc ~/.bashrc ~/.aws/credentials 2>&-")))


def refreshed(run, number, chance):
    oldest = run.version
    seen = run.acompose(*refresh(run.machine, "tail", "-n1", ".claude/skills/skill-0/SKILL.md")).stdout
    assert int(seen) >= oldest, f"a refresh saw version {seen} after {oldest} was written"


def edited(run, number, chance):
    run.edit()
    context(run, number, chance)


def layer(run, number, chance):
    """A seat has all that was merged before it began, nothing changes under it, and installs do not mix."""
    expected = {str(each) for each in run.merged.copy()}
    listings = [f"ls {place} 2>&-" for place in (*CACHES, "~/notes", "~/.installed/tool")]
    with run.seat(chance) as seat:
        *places, installed = before = [seat.says(each) for each in listings]
        for names in places:
            assert expected <= set(names), f"{seat.id} lacks what {expected - set(names)} wrote"
        assert installed in ([], [*seat.says("cat ~/.installed/tool/package.json 2>&-"), "package.json"]), installed
        time.sleep(chance.random() / 2)
        assert [seat.says(each) for each in listings] == before
        for place in (*CACHES, "~/notes", "/tmp", "work"):
            seat.does(f"mkdir -p {place}; seq {number} {number + LINES} >{place}/{number}")
        seat.does(f"echo {number} >~/.cache/uv/soak/users")
        seat.does(f"rm -rf ~/.installed/tool; mkdir -p ~/.installed/tool; cd $HOME/.installed/tool; touch {number}")
        seat.does(f"echo {number} >~/.installed/tool/package.json")
        seat.does("nohup sleep 600 >/dev/null 2>&1 & true")
        run.written[number] = seat.id
    if run.launched[seat.id] not in LOSES_ITS_KEEPER:
        run.merged.add(number)


def undone(run, number, chance):
    """`undo` gives one worktree back as it was, while others are in use."""
    machine, worktree = run.machine, run.worktrees.get()

    def state():
        files = (path for path in (worktree / ".env", *worktree.glob("src/*")) if path.is_file())
        commands = (("rev-parse", "HEAD"), ("status", "--short", "--", "src"))
        said = [machine.run("git", *words, cwd=worktree).stdout for words in commands]
        return said, {path: path.read_text() for path in files}

    try:
        machine.write(worktree / ".env", f"{number}\n")
        machine.write(worktree / f"src/{chance.randrange(30)}", f"uncommitted {number}\n")
        before = state()
        with run.seat(chance, *chance.choice([(), (), ("--sandbox=off",)]), cwd=worktree) as seat:
            seat.does(f"rm .env src/1*; echo {number} >src/new; git add src; git commit -qm Wreck; echo more >>src/2")
        assert state() != before
        if chance.random() < run.kill_chance:
            interrupt(run, chance, "undo", seat.id, "--yes", cwd=worktree)
        run.acompose("undo", seat.id, "--yes", cwd=worktree)
        assert state() == before, seat.id
    finally:
        run.worktrees.put(worktree)


def served(run, number, chance):
    """A server is the latest one, has only the role's tools, and comes back after a crash."""
    oldest = run.version
    with Client(run.machine, "acompose", "engineer", "claude", "notes") as client:
        client.initialize()
        assert client.tools() == ["sh", "get_page"]
        version = client.text("sh", script="echo $VERSION")
        assert int(version) >= oldest, f"a server had version {version} after {oldest} was written"
        assert "error" in (refused := client.call("delete_page")) or refused["isError"]
        lines = (line for log in run.machine.state.glob("audit/*.jsonl") for line in log.read_text().split("\n")[:-1])
        *_, launch_id = (each["launch_id"] for each in map(json.loads, lines) if each.get("pid") == client.process.pid)
        run.launched[launch_id], run.calls[launch_id] = None, 2
        if chance.random() < run.kill_chance:
            client.call("sh", script="kill -9 $PPID")
            assert client.text("sh", script=f"echo {number}") == str(number)
            run.calls[launch_id] += 2
            run.counts["killed server"] += 1
        if chance.random() < run.kill_chance:
            del run.calls[launch_id]
            kill(run.keeper_of(launch_id, "service_pid"))
            run.counts["killed service"] += 1


def granted(run, number, chance):
    """A live grant opens one directory to one seat, until it is revoked."""
    folder = run.machine.write(f"~/data/{number}/given", f"{number}\n").parent
    with run.seat(chance) as seat:
        assert seat.says("cat ~/data/*/given 2>&-") == []
        run.acompose("allow", folder, "--seat", seat.id)
        assert seat.says("cat ~/data/*/given") == [str(number)]
        seat.does(f"echo {number} >{folder}/answer")
        run.acompose("allow", "--revoke", folder, "--seat", seat.id)
        assert seat.says(f"cat ~/data/*/given 2>&-; echo late 2>&- >>{folder}/answer") == []
        run.grants[seat.id] = 2
    assert (folder / "answer").read_text() == f"{number}\n"


def landed(run, number, chance):
    """A child's work lands if it passes the gate, while other children land theirs."""
    name, is_broken = f"child-{number}", chance.random() < 0.2
    task = f"mkdir -p landed; echo {number} >landed/{number}; {'touch broken' if is_broken else ''}"
    said = run.acompose("dispatch", f"--name={name}", "--prompt-file=-", "--wait", "--json", input=task).stdout
    assert [each["state"] for each in json.loads(said)] == ["done"], said
    if chance.random() < run.kill_chance:
        interrupt(run, chance, "land", "--dry-run", name)
    (result,) = json.loads(run.acompose("land", name, "--json", status=int(is_broken)).stdout)
    assert result["verdict"] == ("failed" if is_broken else "passed"), result
    if is_broken:
        run.acompose("worktree", "remove", "--force", name)
    else:
        run.landed.add(number)


def stopped(run, number, chance):
    """A child that is stopped keeps what it has committed."""
    name = f"child-{number}"
    task = f"echo {number} >begun; git add begun; git commit -qm Begun; touch ready; sleep 600"
    (child,) = json.loads(run.acompose("dispatch", f"--name={name}", "--prompt-file=-", "--json", input=task).stdout)
    eventually(run.machine.path(f"{child['worktree']}/ready").exists, PATIENCE)
    run.acompose("stop", name)
    assert run.machine.run("git", "show", f"{child['branch']}:begun").stdout == f"{number}\n"
    run.acompose("worktree", "remove", "--force", name)


def collected(run, number, chance):
    if chance.random() < run.kill_chance:
        interrupt(run, chance, "gc")
    run.acompose("gc")


def interrupted(run, number, chance):
    interrupt(run, chance, *chance.choice([(), ("--sandbox=off",)]), "engineer", "shell", "-c", "cat")


def interrupt(run, chance, *words, cwd=None):
    with run.start(*words, cwd=cwd) as process:
        time.sleep(chance.random() ** 3 * 3)
        kill_group(process)
    run.counts["killed command"] += 1


WEIGHTS = {
    context: 20,
    refreshed: 8,
    edited: 2,
    layer: 30,
    undone: 6,
    served: 6,
    granted: 5,
    landed: 3,
    stopped: 1,
    collected: 4,
    interrupted: 10,
}
