"""The workspace and its git directories: `launch.sandbox.workspace`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from policies.config.launch_policy import LaunchPolicy
from policies.sandbox.reach import ReachRules, Rule
from policies.sandbox.terms import Terms
from policies.world import World
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Confinement, Feature
from supervisor.sandbox.git_rules import clones_with_logins, git_rules, login_rules

# Each of these tasks locks or removes something of every worktree's, or replaces reflogs. `git gc` fails if it cannot.
_NO_UPKEEP_OF_WORKTREES = (
    "'gc.reflogExpire=never' 'gc.reflogExpireUnreachable=never' 'gc.worktreePruneExpire=never' "
    "'maintenance.reflog-expire.enabled=false'"
)


class Workspace(Feature):
    def merge(self, terms: Terms, policy: LaunchPolicy, role: ReachRules, parent: Terms | None) -> Terms:
        asked = "read" in (policy.rules.sandbox.workspace, role.workspace)
        return terms._replace(read_only=asked or bool(parent and parent.read_only))

    def apply(self, builder: ReachBuilder) -> None:
        whole = Rule(builder.workspace, "write", "the workspace")
        for rule in (whole, *git_rules(builder.world, builder.real, builder.workspace, builder.workspace)):
            if rule.access != "write":  # in a read-only workspace too, since a grant may open it
                builder.pin(rule)
            elif builder.terms.read_only:
                builder.rules[rule.path] = Rule(rule.path, "read", "this seat's workspace is read-only", explicit=True)
            else:
                builder.write(rule.path, rule.reason)
        clones = clones_with_logins(builder.world, builder.workspace)
        for repository in dict.fromkeys((*builder.contents.repositories, *clones)):
            for rule in git_rules(builder.world, builder.real, builder.workspace, repository):
                if rule.access != "write":  # a seat can make one here, so it opens no git directory elsewhere
                    builder.pin(rule)
        for path in () if builder.terms.read_only else map(Path, builder.terms.harness_pins):
            if builder.rule_around(builder.real.of(path)).access == "write":
                reason = f"the harness's own sandbox keeps {path.name} read-only"
                builder.pin(Rule(path, "pinned", reason, "--allow PATH", explicit=True, shown=True))
        is_granted = "git-credentials" in builder.terms.allow
        for rule in login_rules(builder.world, builder.rules.values(), is_granted=is_granted):
            if rule.access == "read" or builder.is_visible(rule.path):
                builder.rules[rule.path] = rule

    def variables(self, world: World, confinement: Confinement) -> Mapping[str, str]:
        """What `git -c` sets. With GIT_CONFIG_KEY_n, git dies if a harness drops one as a secret."""
        closes_one = any(rule.is_other_worktree or rule.is_git_log for rule in confinement.reach.rules.values())
        if closes_one and not world.variable("GIT_CONFIG_PARAMETERS"):
            return {"GIT_CONFIG_PARAMETERS": _NO_UPKEEP_OF_WORKTREES}
        return {}

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        is_shared = confinement.backend.mounts and not confinement.terms.read_only
        access = "is read-only" if confinement.terms.read_only else "is writable"
        yield f"You run in a sandbox. The workspace, {confinement.reach.workspace}, {access}."
        if confinement.reach.private_git:
            return
        if is_shared:
            yield (
                "git hooks and settings that you install hold for this repository's seats. Those that run a command or "
                "name a new remote reach the user's own git only once they approve them with `acompose trust`."
            )
        elif not confinement.terms.read_only:
            yield (
                "Leave git hooks, new remotes and git settings that run a command to the user: here they are refused, "
                "or set aside when you end. Git LFS uploads nothing without its hooks, so use `git lfs push`."
            )

    def summary(self, confinement: Confinement) -> str:
        return f"workspace {'read-only' if confinement.terms.read_only else 'writable'}"
