"""Making the one bytecode file that `load` reads."""

import marshal
import os


def import_and_cache(names: list[str], sources: list[str], compiled_from: object, cache: str) -> None:
    for name in names:
        __import__(f"{__package__}.{name}")
    staged = f"{cache}.{os.getpid()}"
    try:
        with open(staged, "wb") as file:
            file.write(marshal.dumps((compiled_from, list(map(_compiled, sources)))))  # type: ignore[arg-type]
        os.replace(staged, cache)
    except OSError:
        pass  # a read-only install imports them one by one


def _compiled(source: str) -> object:
    with open(source, "rb") as file:
        return compile(file.read(), source, "exec", optimize=2)
