import pkgutil

import pytest

from supervisor.cli import config_verbs, mcp_verbs, verbs


@pytest.mark.parametrize("package", [verbs, config_verbs, mcp_verbs])
def test_each_verb_has_one_summary(package):
    modules = [each.name for each in pkgutil.iter_modules(package.__path__) if not each.name.startswith("_")]

    assert sorted(name for section in package.SUMMARIES.values() for name in section) == modules


def test_a_verbs_help_begins_with_its_line_in_the_list(machine):
    listed, own = (machine.acompose(*words, "--help").stdout for words in ((), ("version",)))

    assert "Print the version." in listed
    assert own.split("\n\n")[1:3] == ["  Print the version.", "  Example:\n    acompose version"]
