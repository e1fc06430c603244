"""The values of `--sandbox` and `launch.sandbox.mode`. Apart from `reach`, so that help needs no pydantic."""

from typing import Literal, get_args

SandboxMode = Literal["auto", "landlock", "off"]
MODES: tuple[SandboxMode, ...] = get_args(SandboxMode)
