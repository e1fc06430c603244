import pytest

from policies.formats.frontmatter import split_frontmatter
from supervisor.roles.skill_trees import loadable


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (b"---\rname: lint\rdescription: Lint it\r---\r# Title\r", {"name": "lint", "description": "Lint it"}),
        (b"---\nName: other\nDescription: Lint it\n---\n# Title\n", {"name": "other", "description": "Lint it"}),
        (b"---\nname: 007\nversion: 1.10\n---\n# Title\n", {"name": "007", "version": "1.10"}),
    ],
)
def test_a_skill_is_delivered_with_the_fields_that_were_typed(saved, expected):
    fields, body = split_frontmatter(loadable("lint", saved)[0].decode())

    assert expected.items() <= fields.items()
    assert body == "# Title\n"
