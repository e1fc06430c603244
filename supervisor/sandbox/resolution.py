"""From everyone's rules to one `Reach`: every path and variable, and why."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from harness_adapters import HARNESSES
from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput
from policies.sandbox import domains
from policies.sandbox.grants import GRANTS, PREFIXES, READ_PREFIX
from policies.sandbox.reach import NOT_THERE, Reach, ReachRules, Rule
from policies.sandbox.terms import Terms, check_grant, mode_and_grants
from policies.world import World, expand
from supervisor.sandbox.builder import ReachBuilder, SeatContents
from supervisor.sandbox.features.registry import FEATURES
from supervisor.sandbox.git_rules import git_directories
from supervisor.sandbox.real_paths import RealPaths
from supervisor.storage.state import name_for


def canonical_grant(world: World, workspace: Path, word: str) -> str:
    """A grant's name, a `net:`, `env:` or `port:` entry, or an absolute path, which may follow `read:`."""
    check_grant(word, HARNESSES)
    if word.lower() in (*GRANTS, *HARNESSES):
        return word.lower()
    if word.startswith(READ_PREFIX):
        return f"{READ_PREFIX}{expand(world, word.removeprefix(READ_PREFIX), workspace)}"
    return word if word.startswith(PREFIXES) else str(expand(world, word, workspace))


def terms_for(
    policy: LaunchPolicy,
    role: ReachRules | None,
    mode_flag: str | None,
    allow_flags: Sequence[str],
    needs: Mapping[str, str],
    parent: Terms | None,
    canonical: Callable[[str], str],
    opens_way_out: Callable[[str], bool] = lambda _: False,
) -> Terms:
    """Combine what the config, the role, the flags and a parent seat say: the mode and grants, then each limit."""
    role = role or ReachRules.model_construct()
    terms = mode_and_grants(policy, role, mode_flag, allow_flags, needs, parent, canonical, opens_way_out)
    return with_limits(terms, policy, role, parent)


def with_limits(terms: Terms, policy: LaunchPolicy, role: ReachRules, parent: Terms | None) -> Terms:
    for feature in FEATURES:
        terms = feature.merge(terms, policy, role, parent)
    return terms


def resolve(world: World, workspace: Path, terms: Terms, contents: SeatContents) -> Reach:
    return reach_of(with_features(ReachBuilder(world, workspace, terms, contents)))


def with_features(builder: ReachBuilder) -> ReachBuilder:
    for feature in FEATURES:
        feature.apply(builder)
    return builder


def reach_of(builder: ReachBuilder) -> Reach:
    world, workspace, terms = builder.world, builder.workspace, builder.terms
    hidden = tuple(sorted(builder.hidden_variables))
    network = None if terms.network is None else _with_needed_hosts(builder, terms.network)
    ceilings = tuple(_with_needed_hosts(builder, entries) for entries in terms.network_ceilings)
    reach = Reach(workspace, builder.rules, terms.allow, hidden, network, tuple(builder.project_settings), ceilings)
    reach = reach._replace(kept_variables=tuple(sorted(builder.kept_variables)))
    reach = reach._replace(tokens=builder.tokens, token_setup=builder.token_setup, private_git=builder.private_git)
    repository = repository_of(world, builder.real, workspace)
    reach = reach._replace(repository=repository, layer=layer_of(world, builder.real, repository))
    reach = reach._replace(home=builder.home, copies=builder.copies, notices=tuple(builder.notices))
    for rule in (reach.rule_for(workspace), reach.around(workspace)):
        if rule.access == "hidden":
            raise BadInput(f"{workspace} is hidden ({rule.reason}); start somewhere else, or use {rule.remedy}")
    return _without_pointless_rules(reach)


def _with_needed_hosts(builder: ReachBuilder, entries: tuple[str, ...]) -> tuple[str, ...]:
    mirrors = (place for service in domains.services_in(entries) for place in builder.mirrors.get(service, ()))
    return tuple(dict.fromkeys((*entries, *mirrors, *builder.hosts)))


def repository_of(world: World, real: RealPaths, workspace: Path) -> Path:
    """All the worktrees of a repository have the same one."""
    _, common = git_directories(world, real, workspace) or (workspace, workspace)
    return common.parent if common.name in (".git", ".bare") else common


def layer_of(world: World, real: RealPaths, top: Path) -> Path:
    label = "".join(each if each.isalnum() else "-" for each in top.name)[:40]
    return real.of(world.state) / "layers" / f"{label}-{name_for(str(top))[:10]}"


def with_rules(world: World, reach: Reach, rules: Iterable[Rule]) -> Reach:
    """Add the seat's own places, which are known only once its home is staged."""
    real = RealPaths(world)
    added = {(path := real.place_of(rule.path)): rule._replace(path=path) for rule in rules}
    return reach._replace(rules=reach.rules | added)


def _without_pointless_rules(reach: Reach) -> Reach:
    kept = reach._replace(rules={})
    for path, rule in reach.in_order():
        around = kept.around(path)
        if rule.shown and around.access in NOT_THERE:
            rule = rule._replace(access="read", remedy="--sandbox off")
        if not _is_pointless(rule, around):
            kept.rules[path] = rule
    return kept


def _is_pointless(rule: Rule, around: Rule) -> bool:
    if around.access == "hidden" and (around.explicit or rule.access in ("pinned", "hidden")):
        return True
    if rule.access == "pinned" and rule.source:
        return around.access in NOT_THERE
    if rule.access == "pinned":
        return around.access != "write" and not (rule.link_to and around.access in NOT_THERE)
    if rule.access == "layered":
        is_cache_among_programs = around.holds_programs and not rule.holds_programs
        return around.access in ("write", "layered") and not is_cache_among_programs
    return rule.access == "read" and around.access == "write" and not rule.explicit
