import click

from supervisor.cli.folder_group import FolderGroup
from tests.test_project import commands


def test_a_summary_read_from_the_source_is_the_commands_own():
    groups = [command for _, command in commands() if isinstance(command, FolderGroup)]
    listed = [(group, name) for group in groups for name in group.list_commands(None)]

    own = [group.get_command(click.Context(group), name).get_short_help_str(200) for group, name in listed]

    assert own
    assert [group.summary(name, 200) for group, name in listed] == own
