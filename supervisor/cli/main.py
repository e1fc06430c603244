"""Where the hand-off sends every command line that starts no harness."""

from supervisor.cli import instant


def run(program: str, argv: list[str]) -> None:
    if not instant.answer(argv):
        from supervisor.cli.root import run_verb

        run_verb(program, argv)
