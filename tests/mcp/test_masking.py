import pytest

from policies.mcp.inventory import entries_of
from supervisor.mcp.masking import masked_line


def line(**definition):
    return masked_line(entries_of({"s": definition}, "test")["s"])


@pytest.mark.parametrize(
    "definition",
    [
        {"command": "run", "env": {"K": "hunter2", "L": "${V:-hunter2}", "M": "hunter2${V}"}},
        {"command": "run --token hunter2 -p hunter2 -phunter2 --key=hunter2 K=hunter2 --password -hunter2"},
        {"command": ["run", "--header", "Authorization: Bearer hunter2", '{"key": "hunter2"}']},
        {"command": ["sh", "-c", "K=hunter2 run"]},
        {"command": "run sk-hunter2 ghp_hunter2 hunter2aaaaaaaaaa user:hunter2@host"},
        {"command": "run postgres://me:hunter2@db/x redis://:hunter2/a@b@db --dsn=mysql://me:hunter2@db"},
        {"command": "run postgres://me:a#hunter2@db Server=db;Password=hunter2 jdbc:x://db;password=hunter2"},
        {"command": "K=hunter2 run"},
        {"url": "https://hunter2@x.example/s/hunter2aaaaaaaaaa/mcp?key=hunter2&hunter2#hunter2"},
        {"url": "https://x.example?user=a@b&key=hunter2"},
        {"url": "${BASE}/mcp?key=hunter2"},
        {"url": "https://x.example", "headers": {"A": "hunter2 x", "B": "Basic hunter2"}, "bearerToken": "hunter2"},
    ],
)
def test_a_literal_secret_is_masked(definition):
    assert "hunter2" not in line(**definition)


@pytest.mark.parametrize(
    "command",
    [
        "npx -y @modelcontextprotocol/server-filesystem@1.2.3 /srv/data --stdio",
        "${HOME}/bin/notes --token ${TOKEN} --root ~/notes",
        "docker run -i --rm ghcr.io/github/github-mcp-server:latest",
        "python3 -m notes.server --key=$env:KEY https://x.example:8443/mcp",
    ],
)
def test_programs_paths_and_references_stay_readable(command):
    assert line(command=command) == command
