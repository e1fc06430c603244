import pytest

from policies.errors import BadInput

CLAUDE, CODEX = "~/.claude/CLAUDE.md", "~/.codex/AGENTS.md"


def in_order(text, *words):
    return [text.index(word) for word in words] == sorted(text.index(word) for word in words)


def test_sources_then_roots_then_the_appendix(machine, host):
    machine.write("~/rules/base.md", "\ufeff---\r\ntitle: x\r\n---\r\nBASE-RULE [a](a.md)\r\n## See also\r\nNAVIGATION")
    machine.write("~/.agent-compose/sources/z/AGENTS.COMPOSE.md", "ROOT-Z")
    machine.write("~/.agent-compose/sources/.hidden/AGENTS.COMPOSE.md", "HIDDEN")
    (machine.state / "sources/a").symlink_to(machine.write("~/dotfiles/AGENTS.COMPOSE.md", "ROOT-A").parent)
    machine.path("~/dotfiles/loop").symlink_to(".")
    machine.write("~/.agent-compose/tail.md", "TAIL-FILE")
    host.configure(appendix=[{"text": "TAIL-TEXT"}, {"path": "tail.md"}, {"text": "FOR-ROLE", "roles": ["writer"]}])

    assert host.converge().warnings == []

    text = machine.read(CLAUDE)
    assert machine.path(CLAUDE).readlink() == machine.path(CODEX).readlink() == machine.state / "COMPOSED.md"
    assert in_order(text, f"[a]({machine.home}/rules/a.md)", "ROOT-A", "**reviewer**", "ROOT-Z", "TAIL-T", "TAIL-F")
    assert [word for word in ("title", "NAVIGATION", "HIDDEN", "FOR-ROLE") if word in text] == []
    assert text.count("ROOT-A") == 1


@pytest.mark.parametrize(
    ("scopes", "expected"), [(None, "WORK HOME BARE"), ("work", "WORK"), (["Home", "x"], "HOME"), ([], "")]
)
def test_scopes_filter_and_then_an_untagged_source_stays_out(machine, host, scopes, expected):
    machine.write("~/rules/work.md", "---\nscopes: [work]\n---\nWORK")
    machine.write("~/rules/home.md", "---\nScopes: lab, home\n---\nHOME")
    machine.write("~/rules/bare.md", "BARE")
    host.configure(sources=["~/rules/work.md", "~/rules/home.md", "~/rules/bare.md"], scopes=scopes)

    report = host.converge()

    assert [word for word in ("WORK", "HOME", "BARE") if word in machine.read(CODEX)] == expected.split()
    assert bool(report.warnings) == (not expected)


def test_outputs_split_while_harnesses_differ(machine, host):
    override = machine.write("~/rules/AGENTS.codex.md", "## Base\nCODEX-RULE")
    host.converge()

    assert sorted(path.name for path in machine.state.glob("COMPOSED*")) == ["COMPOSED.claude.md", "COMPOSED.codex.md"]
    assert ("BASE-RULE" in machine.read(CLAUDE), "BASE-RULE" in machine.read(CODEX)) == (True, False)
    assert "CODEX-RULE" in machine.read(CODEX)

    override.unlink()
    host.converge()

    assert [path.name for path in machine.state.glob("COMPOSED*")] == ["COMPOSED.md"]


def test_a_source_is_imported_only_on_request_and_never_in_a_seat(machine, host):
    source = machine.write("~/projects/acme/context/AGENTS.md", "CONTEXT-RULE")
    machine.run("git", "init", "--quiet", cwd=source.parent)
    host.configure(sources=None, operating_context=["acme/context"])
    host.converge()
    assert "CONTEXT-RULE" in machine.read(CODEX)

    host.configure(sources=None, operating_context=["acme/context"], source_delivery="import")
    host.converge()

    assert f"\n@{source}\n" in machine.read(CODEX)
    assert "CONTEXT-RULE" not in machine.read(CODEX)
    assert "CONTEXT-RULE" in host.base("codex")[0]
    assert "CONTEXT-RULE" not in host.base("codex", cwd=source.parent)[0]


def test_a_seat_gets_its_own_appendix_and_no_list_of_roles(machine, host):
    machine.write("~/extra/source.kdl", 'source "x" { instruction "i" path="i.md"; }')
    machine.write("~/extra/i.md", "EXTRA-RULE")
    appendix = [{"text": "FOR-ALL"}, {"text": "FOR-WRITER", "roles": "Writer"}, {"text": "x", "roles": "writr"}]
    host.configure(appendix=appendix, roster_sources=["~/extra/source.kdl", "~/gone"])

    warnings = host.converge().warnings
    base, tail = host.base("claude", "writer")

    assert "did you mean 'writer'" in warnings[0]
    assert "gone is missing" in warnings[1]
    assert "EXTRA-RULE" in machine.read(CLAUDE)
    assert in_order(base, "BASE-RULE", "EXTRA-RULE")
    assert "reviewer" not in base
    assert in_order(tail, "FOR-ALL", "FOR-WRITER")
    assert "FOR-WRITER" not in host.base("claude", "engineer")[1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sources": ["~/gone.md"]}, "no source matches codex; source .*gone.md is missing"),
        ({"sources": ["~/claude-only.md"]}, "no source matches codex"),
        ({"appendix": [{"path": "gone.md"}]}, "appendix .*gone.md is missing"),
    ],
)
def test_what_only_warns_on_the_host_fails_a_seats_base(machine, host, keys, message):
    machine.write("~/claude-only.md", "---\nharnesses: claude\n---\nx")
    host.configure(**keys)

    assert len(host.converge().warnings) == 1
    with pytest.raises(BadInput, match=message):
        host.base("codex")


def test_a_config_without_sources_leaves_the_harnesses_alone(machine, host):
    host.configure(sources=None, telemetry={"protocol": "grpc"})
    before = host.snapshot()

    host.converge()

    assert (host.base("claude"), host.snapshot()) == (None, before)


def test_a_seat_never_gets_a_cascade_that_is_no_longer_configured(machine, host):
    machine.write(CLAUDE, "MINE")
    host.converge()

    host.configure(sources=None)

    assert host.base("claude") == ("MINE", "")


@pytest.mark.parametrize("name", ["AGENTS.md", "AGENTS.claude.md"])
def test_a_link_in_a_checkout_cannot_bring_in_a_file_from_outside(machine, host, name):
    checkout = machine.write("~/projects/acme/context/CLAUDE.md", "CONTEXT-RULE").parent
    (checkout / "AGENTS.md").symlink_to("CLAUDE.md")
    host.configure(sources=None, operating_context=["acme/context"])
    assert "CONTEXT-RULE" in host.base("claude")[0]

    (checkout / name).unlink(missing_ok=True)
    (checkout / name).symlink_to(machine.write("~/private.txt", "PRIVATE"))

    for attempt in (host.converge, lambda: host.base("claude")):
        with pytest.raises(BadInput, match="a link leads out"):
            attempt()


def test_a_load_point_cannot_be_its_own_source(machine, host):
    machine.write(CLAUDE, "MINE")
    host.configure(sources=[CLAUDE])

    with pytest.raises(BadInput, match="both a source and a load point"):
        host.converge()
    assert not machine.path(CLAUDE).is_symlink()
