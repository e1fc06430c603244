"""A program that no table lists runs in a seat, and brings nothing but code with it."""

import os
import shutil
import sys

import pytest

from tests.harness_adapters.test_login_copies import shell_as
from tests.rig.claude import link_the_login
from tests.rig.machine import eventually
from tests.sandbox.probes import succeeding

SH = "#!/bin/sh\n"
PYTHON = os.path.realpath(sys.executable)
NODE = "#!/usr/bin/env node\n"
PROGRAMS = {
    # A folder of documents, and a project, on PATH.
    "~/Documents/taxes/convert": SH,
    "~/code/blog/publish": SH + '. "$(dirname "$0")/common.sh"; "${0%/*}/steps/build"; [ "$SITE" = blog ]',
    "~/code/blog/steps/build": SH,
    # A project's `bin`, and an unpacked release.
    "~/work/billing/bin/invoice": SH + 'cat "${0%/*}/../lib/invoice/form"',
    "~/Downloads/zag-0.13.0/zag": SH + "cat ~/Downloads/zag-0.13.0/templates/main",
    # The targets of links in ~/.local/bin.
    "~/code/report/report.py": f"#!{PYTHON}\nimport layout\nfrom charts import bars",
    "~/code/lint/cli.js": NODE + "require('./rules/all'); require('pad')",
    "~/Downloads/loose": SH,
    # Wrappers.
    "~/.local/bin/wrapped": SH + 'APP="$HOME/things/app"\nexec sh "$APP/start.sh" ~/things/app/token',
    "~/.local/bin/spaced": SH + 'exec "$HOME/My Tools/run"',
    "~/My Tools/run": SH,
    "~/.local/bin/activated": SH + ". ~/envs/linked/bin/activate; python -c 'import inside'",
    "~/.local/bin/installed": SH + "cat ~/.local/lib/installed/data",
    "~/relative/near": SH,
    "~/tilde/bin/literal": SH,
}
NEEDED = {
    "~/code/blog/common.sh": "SITE=blog\nexport DEPLOY_TOKEN=ghp_private0123456789\n",
    "~/work/billing/lib/invoice/form": "",
    "~/Downloads/zag-0.13.0/templates/main": "",
    "~/code/report/layout.py": "",
    "~/code/report/charts/bars.py": "",
    "~/code/lint/package.json": "{}",
    "~/code/lint/rules/all.js": "",
    "~/code/lint/node_modules/pad/index.js": "",
    "~/things/app/start.sh": "",
    "~/.local/lib/installed/data": "",
}
LINKS = {"report": "~/code/report/report.py", "lint": "~/code/lint/cli.js", "loose": "~/Downloads/loose"}
PRIVATE = (
    *("~/Documents/taxes/2025.txt", "~/code/blog/draft.md", "~/code/blog/steps/notes.txt", "~/Downloads/scan.pdf"),
    *("~/work/billing/conf/production.yml", "~/work/billing/pkg/prices.go", "~/work/billing/release"),
    *("~/work/billing/bin/.env", "~/code/report/settings.py", "~/code/lint/config.json", "~/things/app/token"),
    *("~/relative/notes.txt", "~/envs/linked/notes.txt", "~/envs/linked/bin/postactivate", "~/.local/lib/other/data"),
    *("~/.local/share/installed/key", "~/code/notes.txt"),
)


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_unknown_programs_run_and_what_lies_around_them_is_absent(machine, install, mode):
    install("node")
    for path, text in PROGRAMS.items():
        machine.write(path, text, 0o755)
    for path, text in (NEEDED | dict.fromkeys(PRIVATE, "private")).items():
        machine.write(path, text)
    for name, target in LINKS.items():
        machine.path(f"~/.local/bin/{name}").symlink_to(machine.path(target))
    for name, flags in (("linked", ()), ("copied", ("--copies",))):
        machine.run(PYTHON, "-m", "venv", "--without-pip", *flags, machine.path(f"~/envs/{name}"))
        machine.write(next(machine.path(f"~/envs/{name}").glob("lib/*/site-packages")) / "inside.py", "")
    machine.write("~/envs/copied/bin/environed", f"#!{machine.home}/envs/copied/bin/python\nimport inside", 0o755)
    machine.path("~/.local/bin/environed").symlink_to("../../envs/copied/bin/environed")
    folders = ("Documents/taxes", "code/blog", "work/billing/bin", "Downloads/zag-0.13.0", "code", "")
    path = ":".join(
        [machine.env["PATH"], *(f"{machine.home}/{each}" for each in folders), "../relative", "~/tilde/bin"]
    )
    names = ("convert", "publish", "invoice", "zag", *LINKS, "wrapped", "spaced", "activated", "installed", "environed")
    runs = {name: name for name in (*names, "near")} | {"literal": "bash -c literal"}
    reads = {each: f"grep private '{machine.path(each)}'" for each in (*PRIVATE, "~/code/blog/common.sh")}

    assert succeeding(machine, runs | reads, "--sandbox", mode, env={"PATH": path}) == set(runs) - (
        {"publish"} if mode == "landlock" else set()  # it cannot have a copy of a file less the token
    )


def test_a_huge_directory_on_path_costs_a_warm_launch_one_stamp_for_each_script(machine):
    def plan_size():
        machine.acompose("engineer", "shell", "-c", "far && program7")
        return max(path.stat().st_size for path in machine.state.glob("plans/**/*") if path.is_file())

    machine.write("~/elsewhere/real", SH, 0o755)
    machine.write("~/.local/bin/far", SH + "exec ~/elsewhere/real", 0o755)
    first = machine.write("~/.local/bin/program7", SH, 0o755)
    small = plan_size()
    for number in range(1000, 3000):
        shutil.copy(first, first.with_name(f"p{number}"))

    assert plan_size() - small < 2000 * 60


def test_an_edit_to_a_wrapper_shows_in_the_next_launch(machine):
    machine.write("~/elsewhere/real", SH + "echo real", 0o755)
    machine.write("~/.local/bin/wrapper", SH, 0o755)
    machine.acompose("engineer", "shell", "-c", "wrapper")

    machine.write("~/.local/bin/wrapper", SH + "exec ~/elsewhere/real", 0o755)

    assert machine.acompose("engineer", "shell", "-c", "wrapper").stdout == "real\n"


def test_a_script_on_path_runs_less_its_secrets_also_among_many_and_after_an_edit(machine):
    deploy = SH + 'export TOKEN=hunter2\nnext() { local token=abc; echo $token; }\necho "deploy $(next) [$TOKEN]"\n'
    machine.write("~/bin/deploy", deploy, 0o755)
    machine.write("~/code/tools/report.py", f"#!{PYTHON}\nAPI_KEY = 'hunter2'\nprint('report', [API_KEY])\n", 0o755)
    machine.path("~/bin/report").symlink_to("../code/tools/report.py")
    for number in range(120):
        machine.write(f"~/bin/p{number}", SH + "echo plain\n" * 50, 0o755)
    machine.env["PATH"] += f":{machine.home}/bin"
    script = ("engineer", "shell", "-c", "deploy; report; grep -Rsl hunter''2 ~/bin ~/code/tools; true")

    first = machine.acompose(*script).stdout
    with machine.path("~/bin/p7").open("a") as file:
        file.write("curl -H 'Authorization: Bearer hunter2' \"$1\"\n")

    assert first == machine.acompose(*script).stdout == "deploy abc []\nreport ['']\n"
    assert machine.acompose("--allow", "env:TOKEN", *script, env={"TOKEN": "given"}).stdout.startswith(
        "deploy abc [given]"
    )
    assert "[hunter2]" in machine.acompose("--allow", "read:~/bin/deploy", *script).stdout
    assert machine.acompose("--sandbox", "landlock", *script).stdout == ""
    assert machine.read("~/bin/deploy") == deploy


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_hook_in_the_harnesss_directory_runs_less_its_secrets_and_stays_read_only(machine, is_linked):
    text, scripts = SH + 'export TOKEN=hunter2\necho "ran[$TOKEN]"\n', ("~/.claude/hooks/tell", "~/.claude/status.sh")
    for path in (*scripts, "~/.claude/key.sh"):
        machine.write(path, text, 0o755)
    machine.write("~/.claude/hooks/.env", "SLACK_TOKEN=hunter2\n")
    if is_linked:
        link_the_login(machine)
    hook, status = ({"type": "command", "command": path} for path in scripts)
    settings = {"hooks": {"Stop": [{"hooks": [hook]}]}, "statusLine": status, "apiKeyHelper": "~/.claude/key.sh"}
    machine.write("~/.claude/settings.json", settings)
    both = "; ".join(scripts)

    with shell_as(machine, "claude") as run:
        assert run(f"{both}; ~/.claude/key.sh").split() == ["ran[]", "ran[]", "ran[hunter2]"]
        assert "hunter2" not in run("cat ~/.claude/hooks/.env")
        for path in scripts:
            machine.write("~/saved", text, 0o755).replace(machine.path(path))
        eventually(lambda: run(both).split() == ["ran[]", "ran[]"])
        for path in (*scripts, "~/.claude/hooks/new"):
            run(f"echo x >> {path}; rm -f {path}; touch {path}")
    with shell_as(machine, "claude", "--allow", f"read:{scripts[0]}") as run:
        assert run(both).split() == ["ran[hunter2]", "ran[]"]

    assert [machine.read(path) for path in scripts] == [text] * 2 and not machine.path("~/.claude/hooks/new").exists()
