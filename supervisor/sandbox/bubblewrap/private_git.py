"""Showing a child its private git directory at the real one's path, so that every tool finds what it expects."""

from pathlib import Path

from policies.sandbox.reach import Reach, Rule
from supervisor.sandbox.private_git.places import BORROWED, PROMPT, GitPlaces


def as_mounted(reach: Reach) -> Reach:
    """`reach` by the paths that the seat sees. Its own rules go by the machine's."""
    if not reach.private_git:
        return reach
    places = GitPlaces(str(reach.workspace), reach.private_git["own"])
    common, own = Path(places.common), Path(places.own)
    shown = [*(common / name for name in reach.private_git["shown"]), own / PROMPT]
    sources = {path: path for path in shown} | {common / BORROWED / name: common / name for name in ("objects", "lfs")}

    def still_holds(rule: Rule) -> bool:
        is_real = any(map(rule.path.is_relative_to, (*shown, own / "modules")))
        return is_real or rule.access == "hidden" or not rule.path.is_relative_to(common)

    reason = reach.rules[common].reason
    rules = {path: Rule(path, "read", reason, source=str(source)) for path, source in sources.items()}
    for path, rule in reach.rules.items():
        if path in sources and rule.source:  # an included config, less its logins
            rules[path] = rules[path]._replace(source=rule.source)
        elif still_holds(rule):
            rules[path] = rule
    rules[common] = Rule(common, "write", reason, source=places.private)
    rules[own / "modules"] = rules[own / "modules"]._replace(source=str(own / "modules"))
    return reach._replace(rules=rules, private_git=None)
