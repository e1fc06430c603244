"""The entry point, and the only code that starts a harness. Imports built-in modules only."""


def main(program: str, argv: list[str]) -> None:
    from supervisor.cli.main import run

    run(program, argv)
