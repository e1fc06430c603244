"""Variables that are passed or hidden by name. The hand-off judges the rest: see `base.seat_variables`."""

from collections.abc import Iterator

from policies.formats.typed_lists import variable_in
from policies.sandbox.grants import VARIABLE_PREFIX
from policies.sandbox.terms import Terms
from supervisor.base.seat_variables import COUNT_MARK
from supervisor.base.secrets import is_secret
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Confinement, Feature

OUR_SECRETS = ("AGENT_COMPOSE_TOKEN",)


def stays_out(terms: Terms, name: str, value: str) -> bool:
    """Whether a variable in a harness's settings is left out of the seat's copy."""
    return f"{VARIABLE_PREFIX}{name}" not in terms.allow and (name in terms.secrets or is_secret(name, value))


class Variables(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        granted = (grant for grant in builder.terms.allow if grant.startswith(VARIABLE_PREFIX))
        builder.kept_variables.update(grant.removeprefix(VARIABLE_PREFIX) for grant in granted)
        closed = {*filter(None, map(variable_in, builder.terms.hide)), *OUR_SECRETS}
        builder.kept_variables -= closed
        builder.hidden_variables = (builder.hidden_variables | closed) - builder.kept_variables

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        yield "Variables that look like secrets are unset on purpose. `--allow env:NAME` would pass one."

    def card_rows(self, confinement: Confinement) -> list[tuple[str, str]]:
        return [("variables", f"{COUNT_MARK} dropped (acompose why '$NAME')")]
