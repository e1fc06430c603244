"""The one reader for files that people type: text, JSON with comments, YAML, TOML, and their models.

`parse_json`, `parse_yaml` and `parse_toml` read another program's file as that program does.
The `parse_own_*` readers are for our formats, where nothing that was typed may be lost unseen.
"""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic

from policies.errors import BadInput, BadValue, did_you_mean
from policies.world import MAX_FILE_BYTES, World

MAX_DEPTH = 64
MAX_VALUES = 200_000
# Harnesses keep their state in JSON, and it grows with use.
MAX_JSON_VALUES = 2_000_000

# Patterns that few launches need are left to `re` to compile on first use.
JSON_TOKEN = (
    r"""(?s)("(?>[^"\\]++|\\.)*+"?|'(?>[^'\\]++|\\.)*+'?|[\w$]++)"""
    r"|(//[^\r\n\u2028\u2029]*+|/\*.*?(?:\*/|\Z))|([{}[:,])"
)
"""A string or word, a comment, or a mark. Strings are matched so that nothing inside one is taken for the others."""
_TOML_KEY = r"""(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_TOML_TOKEN = (
    r'(?s)"{3}(?>[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?>[^"\\\n]++|\\.)*+"?'
    r"|'{3}.*?(?:'{3,5}|\Z)|'[^'\n]*+'?|#[^\n]*+|[\[=,.]"
)
_TOML_KEY_TOO_LONG = rf"(?m)(?:^|[{{,])[ \t[]*+(?:{_TOML_KEY}[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}"

M = TypeVar("M", bound=pydantic.BaseModel)
T = TypeVar("T")
Parser = Callable[[str, Path | str], Any]
Many = Annotated[tuple[T, ...], pydantic.BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
"""People write a list of one without its dash."""


class Model(pydantic.BaseModel):
    """Base of every file format. Schemas build on first use, so a launch pays only for the files it has."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, defer_build=True)


class OpenModel(Model):
    """Base of a format in which other programs, or other versions, keep keys too."""

    model_config = pydantic.ConfigDict(extra="ignore")


def near_miss(key: str, known: Iterable[str]) -> str | None:
    """The known key that this one would be, but for letter case, spaces, dashes or a plural."""

    def plain(text: str) -> str:
        return re.sub(r"[\s_-]", "", text.lower()).removesuffix("s")

    return next((each for each in known if each != key and plain(each) == plain(key)), None)


def refuse_near_misses(keys: Iterable[str], known: list[str]) -> None:
    """For the validator of a format that keeps unknown keys, where ignoring one of `known` would loosen a rule."""
    for key in keys:
        if meant := near_miss(key, known):
            raise ValueError(f"unknown key {key!r} (did you mean {meant!r}?)")


def decode(data: bytes, source: Path | str) -> str:
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{source}:{line}: not UTF-8 text; save it as UTF-8") from None


def read_text(world: World, path: Path, limit: int = MAX_FILE_BYTES) -> str | None:
    data = world.read(path, limit)
    return None if data is None else decode(data, path)


def read_mapping(world: World, path: Path, parse: Parser, limit: int = MAX_FILE_BYTES) -> dict[str, Any] | None:
    """A file whose top level is a mapping. None if absent; an empty file is an empty mapping."""
    text = read_text(world, path, limit)
    return None if text is None else as_mapping(parse(text, path), path)


def as_mapping(data: object, source: Path | str) -> dict[str, Any]:
    if not isinstance(data, dict | None):
        raise BadInput(f"{source}:1: expected keys and values at the top level; fix or remove the file")
    return data or {}


def parse_json(text: str, source: Path | str, max_values: int = MAX_JSON_VALUES) -> Any:
    """Parse JSON that may hold comments and trailing commas. Of a repeated key the last counts."""
    import pyjson5

    _limit_values(text, source, JSON_TOKEN, "{[,", max_values)
    try:
        return pyjson5.decode(text, maxdepth=MAX_DEPTH) if text.strip() else None
    except pyjson5.Json5NestingTooDeep:
        raise too_deep(source) from None
    except pyjson5.Json5DecoderException as error:
        message = str(error.message)
        near = re.search(r"near (\d+)", message)
        line = text.count("\n", 0, max(int(near[1]) - 1, 0)) + 1 if near else 1
        problem = re.sub(r"b'(.*?)'", r"\1", re.split(r"(?: starting)? near ", message)[0])
        raise BadInput(f"{source}:{line}: not valid JSON ({problem.lower()}); fix that line") from None


def parse_own_json(text: str, source: Path | str) -> Any:
    """Parse JSON and refuse a key that is set twice, since keeping only the last would drop a rule unseen."""
    import json

    data = parse_json(text, source, MAX_VALUES)
    try:
        json.dumps(data)
    except ValueError:  # Python could read it, but not print it
        raise BadInput(f"{source}: holds a number of thousands of digits; put it in quotes") from None
    _refuse_repeated_keys(text, source)
    return data


def _limit_values(text: str, source: Path | str, token: str, marks: str, limit: int) -> None:
    """Refuse more than `limit` values, before they are built. Each has one of `marks` outside strings and comments."""
    if sum(map(text.count, marks)) > limit:
        real = (found for found in re.finditer(token, text) if found[0] in marks)
        if next(islice(real, limit, None), None):
            raise BadInput(f"{source}: more than {limit:,} values; store less in it")


def _refuse_repeated_keys(text: str, source: Path | str) -> None:
    objects: list[set[str]] = []
    key = ""
    for token in re.finditer(JSON_TOKEN, text):
        key, mark = token[1] or key, token[3]
        if mark == "{":
            objects.append(set())
        elif mark == "}":
            objects.pop()
        elif mark == ":":
            name = key
            if key[0] in "\"'":  # only one with an escape is worth a call of the parser
                name = parse_json(key, source) if "\\" in key else key[1:-1]
            if name in objects[-1]:
                line = text.count("\n", 0, token.start()) + 1
                raise BadInput(f"{source}:{line}: {name!r} is set twice; merge the two")
            objects[-1].add(name)


def parse_toml(text: str, source: Path | str) -> dict[str, Any]:
    import tomllib

    # tomllib's time and memory grow with the square of a dotted key's parts.
    if text.count(".") >= MAX_DEPTH and re.search(_TOML_KEY_TOO_LONG, text):
        raise too_deep(source)
    _limit_values(text, source, _TOML_TOKEN, "[=,.", MAX_VALUES)
    try:
        data = tomllib.loads(text)
    except ValueError as error:
        raise BadInput(f"{source}: not valid TOML: {str(error).partition(';')[0]}; fix that line") from None
    except RecursionError:
        raise too_deep(source) from None
    level: list[Any] = [data]
    for _ in range(MAX_DEPTH):
        inner = (value for each in level for value in (each.values() if isinstance(each, dict) else each))
        if not (level := [value for value in inner if isinstance(value, dict | list)]):
            return data
    raise too_deep(source)


def parse_yaml(text: str, source: Path | str) -> Any:
    from policies.formats.yaml_loader import Loader, load

    return load(text, source, Loader)


def parse_own_yaml(text: str, source: Path | str) -> Any:
    """Parse YAML, leaving `1.10` and `0x1F` as typed. A model makes numbers of the keys that want one."""
    from policies.formats.yaml_loader import VerbatimLoader, load

    return load(text, source, VerbatimLoader)


def too_deep(source: Path | str) -> BadInput:
    return BadInput(f"{source}: nested more than {MAX_DEPTH} deep; flatten it")


def validate(model: type[M], data: object, source: Path | str) -> M:
    """Build `model`, or fail naming the first bad key."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        # A mistyped key also shows as a missing one, and the typo is the useful half.
        first = min(
            error.errors(include_url=False, include_input=False, include_context=False),
            key=lambda each: each["type"] != "extra_forbidden",
        )
    key = ".".join(map(str, first["loc"]))[:300] or "top level"
    if first["type"] == "extra_forbidden":
        hint = did_you_mean(str(first["loc"][-1]), _keys_in(model))
        raise BadInput(f"{source}: unknown key {key!r}{hint}; rename or remove it")
    if first["type"] == "missing":
        raise BadValue(f"{source}: {key} is missing; add it", key, "missing; add it")
    problem = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
    problem = re.sub(r"valid dictionary( or instance of \w+)?", "set of keys and values", problem)
    problem = problem.replace("valid tuple", "list")
    raise BadValue(f"{source}: {key}: {problem}; correct that value", key, problem)


def _keys_in(model: type[pydantic.BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    return {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())}
