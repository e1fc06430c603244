"""What a seat runs as `xclip`: it prints the image on the user's clipboard, and does nothing else.

It is run by path with `-IS`, and imports built-in modules only.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.realpath(__file__).removesuffix("/supervisor/cli/pasting.py"))

from policies.errors import Failure, cause_of
from supervisor.base import environment
from supervisor.base.keeper_client import IMAGE_FILE
from supervisor.base.system import write_all
from supervisor.cli import asking

_PNG, _TYPES = "image/png", "TARGETS"


def output_for(args: list[str]) -> bytes:
    target = next((word for word in args if word in (_PNG, _TYPES)), None)
    if not target or {"-o", "-out"}.isdisjoint(args):
        raise Failure(f"a sandbox gets only an image from the clipboard: xclip -selection clipboard -t {_PNG} -o")
    env = environment.of_user()
    reply = asking.put(env, "paste")
    if reply["outcome"] != "open":
        raise Failure(reply["text"])
    if target == _TYPES:
        return f"{_TYPES}\n{_PNG}\n".encode()
    with open(f"{asking.keepers_directory(env)}/{IMAGE_FILE}", "rb") as image:
        return image.read()


if __name__ == "__main__":
    try:
        write_all(1, output_for(sys.argv[1:]))
    except (Failure, OSError) as error:
        sys.exit(f"agent-compose: {cause_of(error)}")
