import pytest

from policies.errors import BadInput
from policies.roles.host_config import load_host_config
from supervisor.storage.recorder import Recorder


def load(machine, text):
    machine.write("~/.agent-compose/agent-compose.yaml", text)
    return load_host_config(Recorder(machine.environment(), machine.project))


def test_a_config_as_people_type_it(machine):
    host = load(machine, "\ufeffoperating_context: acme/context/\r\nscopes: work # here\r\nsources:\r\n#  - old.md\r\n")

    assert (host.operating_context, host.scopes, host.sources) == (("acme/context",), ("work",), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("operating_context: [../up]", "operating_context.0: '../up' is not of the form owner/repo"),
        ("operating_context: [~/context]", "not of the form owner/repo"),
        ('sources: ["a\\0b"]', "sources.0: .* is not a path"),
        ("load_points: {claude: [a]}", "load_points.claude: should be a path, true, false or null"),
        ("appendix: [{text: a, path: b}]", "either text or path"),
        ("person_policy: external-only", "needs person_source"),
        ("operating-context: [a/b]", "did you mean 'operating_context'"),
    ],
)
def test_a_bad_config_names_the_key(machine, text, message):
    with pytest.raises(BadInput, match=message):
        load(machine, text)
