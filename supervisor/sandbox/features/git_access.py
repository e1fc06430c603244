"""Fetching, pushing and signing through the keeper: what the seat's git, the model and the card get."""

from collections.abc import Iterator, Mapping

from policies.sandbox.grants import opened_by
from policies.world import World
from supervisor.base.secrets import is_secret
from supervisor.sandbox.features.feature import Confinement, Feature
from supervisor.sandbox.features.workspace import Workspace

_SETTINGS = "GIT_CONFIG_PARAMETERS"
_MOST_NAMED = 3


class GitAccess(Feature):
    def variables(self, world: World, confinement: Confinement) -> Mapping[str, str]:
        if not confinement.git:
            return {}
        variables, users = confinement.git["variables"], world.variable(_SETTINGS) or ""
        earlier = Workspace().variables(world, confinement).get(_SETTINGS, "" if is_secret(_SETTINGS, users) else users)
        return variables | {_SETTINGS: f"{earlier} {variables[_SETTINGS]}".lstrip()}

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        access, grants = confinement.git, confinement.reach.grants
        if access and access["fetch"]:
            protected = f", and nothing in {', '.join(access['protected'])}" * bool(access["protected"])
            pushing = "It pushes there too" if opened_by("push", grants) else "Pushing there needs the grant `push`"
            force = (
                "force only on a branch that is not the default"
                if "force-push" in grants
                else "no force without `force-push`"
            )
            yield (
                "git fetches from the remotes that this repository had at launch, with no key in your sandbox. "
                f"{pushing}: {'no force' if access['is_child'] else force}, no deletion{protected}. Any other remote "
                "gets no login: to clone a private one, have the user add it as a remote and launch you again."
            )
        if access and access["signs_by_default"] and "sign" not in grants:
            yield (
                "The user signs their commits, which needs the grant `sign`. If git fails to sign, run "
                "`acompose ask sign --why TEXT`; do not switch signing off."
            )

    def card_rows(self, confinement: Confinement) -> Iterator[tuple[str, str]]:
        if access := confinement.git:
            if access["signs_by_default"] and "sign" not in confinement.reach.grants:
                yield "git", "your commits are signed, which needs --allow sign"
            for address, reason in list(access["withheld"].items())[:_MOST_NAMED]:
                yield "git", f"no login for {address}: {reason}"
