"""Which of the caller's variables a sandboxed seat gets.

The hand-off decides this at every launch, so a new variable needs no new plan.
"""

from supervisor.base.secrets import is_list_of_options, is_secret, without_logins, without_secret_options, words_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

    from supervisor.base.plans import Plan

COUNT_MARK = "#DROPPED#"
"""Stands in a stored card for the number of secret variables."""
# Without these a tool would quietly use the public registry or service. Without only the login, it fails openly.
_SOURCES = frozenset(("index", "registry", "mirror", "goproxy", "base"))


def value_in_seat(name: str, value: str, hidden: "Container[str]", kept: "Container[str]") -> str | None:
    """The value, or what can be left of it without its secret, or None."""
    if name in hidden or name.startswith("AGENT_COMPOSE_OUTER_"):
        return None
    if name in kept or name.startswith("AGENT_COMPOSE_") or _is_proxy(name):
        return value
    # git stops at a gap in its numbered settings.
    if name.startswith("GIT_CONFIG_KEY_"):
        return without_logins(value)
    if is_list_of_options(name, value):
        return without_secret_options(value)
    if not is_secret(name, value):
        return value
    if name.startswith("GIT_CONFIG_VALUE_"):
        return ""
    if not _SOURCES.isdisjoint(words_of(name)) and not is_secret(name, rest := without_logins(value)):
        return rest
    return None


def _is_proxy(name: str) -> bool:
    """Behind a proxy nothing works without its address and password."""
    return name.lower().endswith(("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ftp_proxy", "config_proxy"))


def secret_changes(caller: dict[str, str], plan: "Plan") -> dict[str, str | None]:
    """Each variable that the seat does not get as it is, with what it gets."""
    if not (reach := plan["reach"]):
        return {}
    hidden, kept = set(reach["hidden_variables"]), set(reach["kept_variables"])
    return {name: left for name, value in caller.items() if (left := value_in_seat(name, value, hidden, kept)) != value}


def card_with_count(card: str, caller: dict[str, str], plan: "Plan") -> str:
    return card.replace(COUNT_MARK, str(len(secret_changes(caller, plan))))
