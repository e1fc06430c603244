"""The benchmarks cover the whole command line."""

import click

from benchmarks.commands import INSTANT, SCENES, TIMED_ELSEWHERE
from tests.test_project import commands


def test_every_command_has_a_row_or_a_reason():
    runnable = {
        words
        for words, command in commands()
        if words and (not isinstance(command, click.Group) or command.invoke_without_command)
    }
    lines = [*TIMED_ELSEWHERE, *(case.words for cases in (INSTANT, *SCENES.values()) for case in cases)]

    # A line covers only the longest command that it starts with.
    started = [[words for words in runnable if tuple(line.split()[: len(words)]) == words] for line in lines]

    assert runnable - {max(each, key=len) for each in started if each} == set()
