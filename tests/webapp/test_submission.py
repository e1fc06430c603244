import pytest

from policies.config.layers import layer_of
from policies.errors import BadInput, BadValue
from supervisor.webapp.submission import Submission


@pytest.mark.parametrize(
    ("before", "fields", "after"),
    [
        ({}, {"launch.sandbox.allow:none": "on"}, {"launch": {"sandbox": {"allow": []}}}),
        ({"launch": {"roles": ["writer"]}}, {"launch.roles": " "}, {}),
        ({}, {"launch.mcp.callerScope": "false"}, {"launch": {"mcp": {"callerScope": False}}}),
        ({}, {"launch.sandbox.hide": "*.{a,b}\n\n c "}, {"launch": {"sandbox": {"hide": ["*.{a,b}", "c"]}}}),
        ({"orgId": "1"}, {"org.id": "1", "org.name": "7"}, {"org": {"id": "1", "name": "7"}}),
        ({"locked": ["launch", "vcs"]}, {"lock": "org"}, {"locked": ["vcs", "org"]}),
    ],
)
def test_fields_become_values(before, fields, after):
    assert Submission(fields.items()).applied(before, ("launch", "org")) == after


@pytest.mark.parametrize(
    ("fields", "field", "message"),
    [
        ([("sources.scan", "user\nhome")], "sources.scan", "Should be 'workspace' or 'user'"),
        ([("commands.test", "new1")], "commands.test.new1.run", "Missing; add it"),
        (
            [("languages", "a"), ("languages.a:key", "Node.js"), ("languages", "b"), ("languages.b:key", "Node.js")],
            "languages.b:key",
            "Needs a name that no other entry here has",
        ),
    ],
)
def test_a_problem_is_laid_at_its_field(fields, field, message):
    submission = Submission(fields)

    with pytest.raises(BadInput) as caught:
        layer_of("user", submission.applied({}, ("sources", "commands", "languages")))

    assert submission.field_at_fault(caught.value) == (field, message)


def test_an_address_that_starts_a_problem_keeps_its_letters():
    submission, problem = Submission([("vision.statement", "x")]), "git@example.com:roles at 08b2: no such commit"
    submission.applied({}, ("vision",))

    assert submission.field_at_fault(BadValue("", "vision.statement", problem)) == ("vision.statement", problem)
