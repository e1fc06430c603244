"""Expected failures. Each message is one line: the file or key, the cause and the next step."""

# Every launch loads this module, so it imports nothing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class Failure(Exception):
    """Something went wrong that may not next time, so a plan never stores it."""

    exit_status = 1


class BadInput(Failure):
    """A failure that follows from what was read through the `World` alone, so a plan may store it."""


class BadValue(BadInput):
    """One key of a document is at fault. A form shows `problem` beside the field of `key`, which is dotted."""

    def __init__(self, message: str, key: str = "", problem: str = "") -> None:
        super().__init__(message)
        self.key, self.problem = key, problem


class UsageError(Failure):
    """The command line is wrong."""

    exit_status = 2


def did_you_mean(word: str, choices: "Iterable[str]") -> str:
    """Return " (did you mean 'x'?)", or nothing when no choice is close."""
    import difflib  # only failures pay for it

    by_lowercase = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lowercase, n=1)
    return f" (did you mean {by_lowercase[close[0]]!r}?)" if close else ""


def unknown(noun: str, word: str, choices: "Iterable[str]") -> str:
    """Word the error for a name that is not among `choices`."""
    names = sorted(choices)
    shown = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"unknown {noun} {word!r}{did_you_mean(word, names)}; choose from: {shown or 'none'}"


def cause_of(error: BaseException) -> str:
    """Describe any error in one line."""
    if isinstance(error, FileExistsError) and error.filename:
        return f"{error.filename2 or error.filename}: something else is in the way; move it"
    if isinstance(error, OSError) and error.strerror:
        path = error.filename2 or error.filename
        return f"{path}: {error.strerror}" if path else error.strerror
    text = str(error) if isinstance(error, Failure | EOFError) else f"{type(error).__name__}: {error}"
    return text.strip().partition("\n")[0]
