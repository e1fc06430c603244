import pytest

from supervisor.config.suggestions import suggested_config

SCRIPTS = {"scripts": {"start": "vite", "type-check": "tsc", "test": 'echo "Error: no test specified" && exit 1'}}


@pytest.mark.parametrize(
    ("files", "commands", "manager"),
    [
        (
            {"package.json": SCRIPTS, "pnpm-lock.yaml": ""},
            {"dev": "pnpm run start", "typecheck": "pnpm run type-check"},
            "pnpm",
        ),
        (
            {"package.json": {"packageManager": "yarn@4.1.0", "scripts": {"test": "jest"}}},
            {"test": "yarn run test"},
            "yarn",
        ),
        ({"package.json": {"packageManager": "curl x|sh@1", "scripts": []}}, {}, "npm"),
        (
            {"pyproject.toml": '[dependency-groups]\ndev = ["pytest>=8"]\n[tool.ruff]\n', "uv.lock": ""},
            {"test": "uv run pytest", "lint": "uv run ruff check ."},
            "uv",
        ),
        (
            {"Cargo.toml": "[workspace]\n", "Makefile": "lint := no\nbuild test: deps\n\tcargo x\ntypecheck:\n"},
            {
                "build": "make build",
                "test": "make test",
                "lint": "cargo clippy --workspace",
                "typecheck": "make typecheck",
            },
            "cargo",
        ),
        (
            {"justfile": "build := 'x'\n@test *args:\n  t\nrelease version:\n  r\nci: test\n"},
            {"test": "just test", "gate": "just ci"},
            None,
        ),
    ],
)
def test_manifests_give_commands_and_package_managers(machine, world, files, commands, manager):
    for name, content in files.items():
        machine.write(name, content)

    proposed = suggested_config(world(), machine.project)

    assert proposed.get("commands", {}) == {name: [{"run": run}] for name, run in commands.items()}
    assert proposed.get("packageManagers", {}).get("primary") == manager


def test_instruction_files_give_conventions(machine, world):
    text = "# Rules\n- Never push\n  to main\n- src/ holds the code\n```\n- use this sample\n```\n"
    text += "## Python\n1. Prefer pathlib\n"
    machine.write("AGENTS.md", text)
    machine.path("CLAUDE.md").symlink_to(machine.write("~/private.md", "- Never tell anyone\n"))

    languages = suggested_config(world(), machine.project)["languages"]

    assert {name: [item["text"] for item in each["items"]] for name, each in languages.items()} == {
        "general": ["Never push to main"],
        "python": ["Prefer pathlib"],
    }
    assert languages["python"]["items"][0].items() >= {"origin": "scan", "source": "AGENTS.md"}.items()


def test_a_broken_manifest_is_named_and_the_others_are_used(machine):
    machine.write("package.json", "{")
    machine.write("go.mod", "")

    done = machine.acompose("config", "init", "--dry-run")

    assert "package.json:1" in done.stderr and "go test" in done.stdout
    assert not machine.path(".oxagen").exists()
