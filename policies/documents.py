"""The one reader for files that people type: text, JSON with comments, YAML, TOML, and their models."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from policies.errors import BadInput, did_you_mean
from policies.world import MAX_FILE_BYTES, World

MAX_DEPTH = 64

M = TypeVar("M", bound=pydantic.BaseModel)
Parser = Callable[[str, Path | str], Any]


class Model(pydantic.BaseModel):
    """Base of every file format. Schemas build on first use, so a launch pays only for the files it has."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, defer_build=True)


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
    if text is None:
        return None
    data = parse(text, path)
    if not isinstance(data, dict | None):
        raise BadInput(f"{path}:1: expected keys and values at the top level; fix or remove the file")
    return data or {}


def parse_json(text: str, source: Path | str) -> Any:
    """Parse JSON that may hold comments and trailing commas."""
    import pyjson5

    try:
        return pyjson5.decode(text, maxdepth=MAX_DEPTH) if text.strip() else None
    except pyjson5.Json5NestingTooDeep:
        raise BadInput(f"{source}: nested more than {MAX_DEPTH} deep; flatten it") from None
    except pyjson5.Json5DecoderException as error:
        message = str(error.message)
        near = re.search(r"near (\d+)", message)
        line = text.count("\n", 0, max(int(near[1]) - 1, 0)) + 1 if near else 1
        problem = re.sub(r"b'(.*?)'", r"\1", re.split(r"(?: starting)? near ", message)[0])
        raise BadInput(f"{source}:{line}: not valid JSON ({problem.lower()}); fix that line") from None


def parse_toml(text: str, source: Path | str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{source}: not valid TOML: {error}; fix that line") from None
    except RecursionError:
        raise BadInput(f"{source}: nested too deep; flatten it") from None


def parse_yaml(text: str, source: Path | str) -> Any:
    from policies.yaml_loader import load

    return load(text, source)


def validate(model: type[M], data: object, source: Path | str) -> M:
    """Build `model`, or fail naming the first bad key."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        # A mistyped key also shows as a missing one, and the typo is the useful half.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = ".".join(map(str, first["loc"])) or "top level"
    if first["type"] == "extra_forbidden":
        hint = did_you_mean(str(first["loc"][-1]), _keys_in(model))
        raise BadInput(f"{source}: unknown key {key!r}{hint}; rename or remove it")
    if first["type"] == "missing":
        raise BadInput(f"{source}: {key} is missing; add it")
    problem = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
    problem = re.sub(r"valid dictionary( or instance of \w+)?", "set of keys and values", problem)
    problem = problem.replace("valid tuple", "list")
    raise BadInput(f"{source}: {key}: {problem}; correct that value")


def _keys_in(model: type[pydantic.BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    return {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())}
