import json

import pytest
from jsonschema import Draft202012Validator

from policies.config.json_schema import json_schema
from tests.rig.machine import FIXTURES, ROOT

PUBLISHED = json.loads((ROOT / "docs/schemas/workspace.json").read_text())


def test_the_published_schema_is_the_models():
    assert json_schema() == PUBLISHED, "run: python -m policies.config.json_schema > docs/schemas/workspace.json"


def test_a_full_config_passes():
    Draft202012Validator.check_schema(PUBLISHED)
    Draft202012Validator(PUBLISHED).validate(json.loads((FIXTURES / "config/workspace.json").read_text()))


@pytest.mark.parametrize("document", [{"token": "x"}, {"launch": {"rolse": []}}, {"commands": {"test": [{"run": ""}]}}])
def test_an_editor_flags_what_we_refuse(document):
    assert not Draft202012Validator(PUBLISHED).is_valid(document)
