"""The flags for usage limits, which `launch`, `dispatch` and `send` share."""

from collections.abc import MutableMapping
from typing import Any

import click

from supervisor.base.invocation import LIMIT_FLAGS
from supervisor.output import option_group

limit_options = option_group(
    click.option("--minutes", metavar="N", help="Stop the seat after this long."),
    click.option("--idle-minutes", metavar="N", help="Stop the seat when it has done nothing for this long."),
    click.option("--dollars", metavar="N", help="Stop the seat when it has cost this much."),
    click.option("--memory", metavar="SIZE", help="Stop the seat when its processes hold this much, such as 4G."),
    click.option("--processes", metavar="N", help="Stop the seat when it has more processes than this."),
    click.option("--tmp", metavar="SIZE", help="Stop the seat when its private /tmp holds this much."),
    click.option("--children", metavar="N", help="Run at most this many children at once; the others wait."),
)


def take_limits(options: MutableMapping[str, Any]) -> dict[str, str]:
    """Remove these flags from a command's options, check them, and return them as `Invocation["limits"]`."""
    from policies.config.usage_limits import amounts_typed

    given = {key: options.pop(flag[2:].replace("-", "_")) for flag, key in LIMIT_FLAGS.items()}
    typed = {key: text for key, text in given.items() if text is not None}
    amounts_typed(typed)
    return typed
