"""`doctor` and `init` find what a project needs from outside its workspace, and only the user can grant it."""

import re

import pytest

from tests.sandbox.probes import succeeding

SITE = ".venv/lib/python3.12/site-packages"
PROBES = {"read": "cat ../lib/index.js", "write": "touch ../lib/index.js"}


def offered(machine):
    findings = machine.json("doctor", "--json", status=None)["findings"]
    return {re.search(r"read:~/([^',]*)", each["remedy"])[1] for each in findings if each["check"] == "dependencies"}


def test_doctor_names_each_kind_and_nothing_hidden_present_or_missing(machine):
    home = machine.home
    wanted = {
        "npm",
        "npm link",
        "next",
        "go-use",
        "go-block",
        "go-new",
        "crate",
        "uv",
        "pip",
        "editable",
        "pth",
        "link",
    }
    for name in (*wanted, "commented", "copied", ".nvm"):
        machine.write(f"~/{name}/file", "")
    machine.write("~/npm/package.json", {"dependencies": {"next": "file:../next"}})
    dependencies = ["file:../../npm", "link:../../npm link", "file:../own", "file:../../gone", "^1.0", "file:~/.nvm"]
    machine.write("web/package.json", {"devDependencies": dict(zip("abcdef", dependencies, strict=True))})
    machine.write("broken/package.json", "{")
    machine.write("go.work", "go 1.22\r\nuse ../go-use\r\nuse (\r\n\t.\r\n\t../go-block // why\r\n)\r\n")
    machine.write("go.mod", 'replace a v1 => "../go-new"\nreplace b => c v2\n// replace d => ../commented\n')
    machine.write("Cargo.toml", '[lib]\npath = "src/lib.rs"\n[dependencies]\na = { path = "../crate" }\n')
    machine.write("pyproject.toml", '\ufeff[tool.uv.sources]\na = { path = "../uv", editable = true }\n')
    machine.write("requirements-dev.txt", "requests\n-e ../pip[test]\n# -e ../commented\n")
    machine.write(".venv/pyvenv.cfg", "home = /usr/bin\n")
    machine.write(f"{SITE}/a.pth", f"import os\n{home}/pth\n{home}/editable/file\n")
    for name, about in (("editable", {"editable": True}), ("copied", {})):
        machine.write(f"{SITE}/{name}.dist-info/direct_url.json", {"url": (home / name).as_uri(), "dir_info": about})
    machine.write(".git/objects/info/alternates", f"{home}/code/blog/.git/objects\n")
    for name, target in (("data", "../link"), ("keys", home / ".ssh"), ("all", home)):
        machine.path(name).symlink_to(target)

    assert offered(machine) == wanted | {"code/blog/.git/objects"}


@pytest.fixture
def dependent(machine):
    machine.write("~/lib/index.js", "")
    machine.write("package.json", {"dependencies": {"lib": "file:../lib"}})
    return machine


def say_yes(machine):
    """To that grant alone. Returns what `init` says of it."""
    with machine.terminal("acompose", "init") as terminal:
        while terminal.expect([r"\(read:~/lib\)\? \[y/N\]: ", r"\[y/N\]: "]):
            terminal.sendline("n")
        terminal.sendline("y")
        terminal.expect("Start an agent|Install one of")
        return terminal.before


def test_init_grants_one_only_when_the_user_says_yes(dependent):
    assert "`--allow 'read:~/lib'` opens it for one launch" in dependent.acompose("init", "--yes").stdout
    assert offered(dependent) == {"lib"}

    say_yes(dependent)

    assert succeeding(dependent, PROBES) == {"read"}
    assert offered(dependent) == set()


def test_a_checkout_that_lists_the_grant_itself_needs_trust(dependent):
    dependent.write(".oxagen/workspace.json", {"launch": {"sandbox": {"allow": ["read:../lib"]}}})

    assert succeeding(dependent, PROBES) == set()
    assert "run `agent-compose trust`" in say_yes(dependent)
    dependent.acompose("trust", "--yes")
    assert succeeding(dependent, PROBES) == {"read"}
