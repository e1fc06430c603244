import pytest

from policies.errors import BadInput

CLAUDE, CODEX, OPENCODE = "~/.claude/CLAUDE.md", "~/.codex/AGENTS.md", "~/.config/opencode/AGENTS.md"


def test_a_hand_written_file_keeps_loading_and_no_backup_is_clobbered(machine, host, capfd):
    machine.write(OPENCODE, "MINE\n", 0o640)
    machine.write(f"{OPENCODE}.bak", "OLDER")
    host.configure(load_points={"opencode": True})
    before = host.base("opencode")

    host.converge()

    kept = machine.path(f"{OPENCODE}.bak.1")
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == ("MINE\n", 0o640)
    assert machine.read(f"{OPENCODE}.bak") == "OLDER"
    assert f"is now {OPENCODE}.bak.1" in capfd.readouterr().err
    assert machine.read(OPENCODE).index("MINE") < machine.read(OPENCODE).index("BASE-RULE")
    assert "OLDER" not in machine.read(OPENCODE)
    assert "MINE" not in machine.read(CODEX)
    assert host.base("opencode") == before
    assert before[0].startswith("MINE")


def test_opting_out_gives_the_file_back_with_its_edits(machine, host):
    machine.write(CLAUDE, "MINE")
    host.converge()
    machine.write(f"{CLAUDE}.bak", "EDITED")
    host.converge()
    assert "EDITED" in machine.read(CLAUDE)

    host.configure(load_points={"claude": None, "codex": False})
    host.converge()

    assert (machine.read(CLAUDE), machine.path(CLAUDE).is_symlink()) == ("EDITED", False)
    assert not machine.path(CODEX).is_symlink()
    assert list(machine.state.glob("COMPOSED*")) == []


def test_a_linked_dotfile_stays_and_the_warning_says_how_to_join(machine, host):
    dotfile = machine.write("~/dotfiles/agents.md", "MINE\n")
    machine.path(OPENCODE).parent.mkdir(parents=True)
    machine.path(OPENCODE).symlink_to(dotfile)
    host.configure(load_points={"opencode": True})

    (warning,) = host.converge().warnings

    assert (machine.path(OPENCODE).readlink(), dotfile.read_text()) == (dotfile, "MINE\n")
    assert "@~/.agent-compose/COMPOSED.md" in warning
    assert all(word in host.base("opencode")[0] for word in ("MINE", "BASE-RULE"))

    dotfile.write_text("MINE\n@~/.agent-compose/COMPOSED.md\n")

    assert host.converge().warnings == []
    assert "COMPOSED" not in host.base("opencode")[0]


def test_a_link_to_another_harnesss_file_follows_it(machine, host):
    machine.write(CLAUDE, "MINE")
    machine.path(CODEX).symlink_to("../.claude/CLAUDE.md")

    assert host.converge().warnings == []

    assert machine.path(CODEX).readlink().name == "CLAUDE.md"
    assert all(word in machine.read(CODEX) for word in ("MINE", "BASE-RULE"))


@pytest.mark.parametrize("replaces_the_link", [False, True])
def test_an_edit_to_the_output_is_saved_aside(machine, host, capfd, replaces_the_link):
    host.converge()
    edited = machine.read(CLAUDE) + "REMEMBER\n"
    if replaces_the_link:
        machine.path(CLAUDE).unlink()
    machine.write(CLAUDE, edited)

    host.converge()

    (saved,) = (machine.state / "saved").iterdir()
    assert saved.read_text() == edited
    assert saved.name in capfd.readouterr().err
    assert machine.path(CLAUDE).is_symlink()
    assert "REMEMBER" not in machine.read(CLAUDE)


def test_load_points_come_from_the_config_and_the_layout_table(machine, host):
    points = "{native: {instructions: .zed/RULES.md, skills: .zed/skills}}"
    machine.env["AGENT_COMPOSE_LAYOUTS"] = machine.write(
        "~/l.yaml", f"zed: {{cascade: true, repo: {points}, home: {points}}}"
    )
    host.configure(load_points={"gemini": "~/.gemini/GEMINI.md"})

    host.converge()

    assert "BASE-RULE" in machine.read("~/.zed/RULES.md") == machine.read("~/.gemini/GEMINI.md")
    assert machine.path("~/.zed/skills/role-engineer/SKILL.md").exists()
    assert [path.name for path in machine.path("~/.claude").iterdir()] == ["settings.json"]


def test_a_mistyped_harness_gets_the_nearest_match(host):
    host.configure(load_points={"claud": False})

    with pytest.raises(BadInput, match="did you mean 'claude'"):
        host.converge()


def test_a_harness_that_reads_elsewhere_is_named_until_its_path_is_given(machine, host):
    machine.env["CLAUDE_CONFIG_DIR"] = machine.path("~/work")
    machine.write("~/.codex/AGENTS.override.md", "MINE")

    moved, overridden = host.converge().warnings

    assert moved.startswith(f"claude reads ~/work/CLAUDE.md, so it misses {CLAUDE}")
    assert overridden.startswith("codex reads ~/.codex/AGENTS.override.md")
    host.configure(load_points={"claude": "~/work/CLAUDE.md", "codex": "~/.codex/AGENTS.override.md"})
    assert host.converge().warnings == []
