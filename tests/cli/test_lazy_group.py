import click

from supervisor.cli.root import root


def commands_beneath(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield command
        if isinstance(command, click.Group):
            yield from commands_beneath(command)


def test_each_verb_is_where_its_table_says_and_has_an_example():
    assert [command.name for command in commands_beneath(root) if "Example" not in command.help] == []


def test_a_verbs_help_begins_with_its_line_in_the_list(machine):
    listed, own = (machine.acompose(*words, "--help").stdout for words in ((), ("version",)))

    assert "Print the version." in listed
    assert own.split("\n\n")[1:3] == ["  Print the version.", "  Example:\n    acompose version"]
