"""What a seat may push. The request's form is that of git's pack protocol, under "Reference Update Request"."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from policies.errors import BadInput

_ID = rb"[0-9a-f]{40}|[0-9a-f]{64}"
_COMMAND = re.compile(rb"(%s) (%s) ([^\x00-\x20\x7f]+)" % (_ID, _ID))
_SHALLOW = re.compile(rb"shallow (?:%s)" % _ID)
_PARENTS = re.compile(rb"tree (?:%s)\n((?:parent (?:%s)\n)*)" % (_ID, _ID))
_BAD_NAME = re.compile(r"[~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[./]$")
_KINDS = ("refs/heads/", "refs/tags/", "refs/notes/")
# git would take a branch or a tag with such a name for another ref.
_MISLEADING = re.compile(r"(?i)(refs|heads|tags|remotes)/|([a-z]+_)?head$|[0-9a-f]{40}([0-9a-f]{24})?$")
_CAPABILITY = re.compile(
    rb"report-status(-v2)?|side-band-64k|quiet|atomic|ofs-delta|push-options|(agent|object-format|session-id)=[!-~]+"
)
# Other options can merge, change a project's settings, or pass variables to its CI.
_OPTION = re.compile(rb"ci\.skip|merge_request\.(create|draft|(target|title)=[^\x00-\x1f]*)")
_USUAL_DEFAULTS = ("main", "master")
_INSTEAD = "merge, or push to a new branch"


class Update(NamedTuple):
    old: str
    new: str
    ref: str

    @property
    def creates(self) -> bool:
        return not self.old.strip("0")

    @property
    def deletes(self) -> bool:
        return not self.new.strip("0")


class PushRules(NamedTuple):
    protected: Sequence[str]
    bases: Sequence[str]
    is_child: bool
    holds_force: bool


class PushRequest(NamedTuple):
    shallow: list[bytes]
    updates: list[Update]
    capabilities: list[bytes]

    def lines(self) -> list[bytes]:
        """The request written anew, so that the server cannot read it another way than we did."""
        first, *rest = (" ".join(update).encode(errors="surrogateescape") for update in self.updates)
        return [*self.shallow, first + b"\0" + b" ".join([b"", *self.capabilities]), *rest]


def parse_request(lines: Sequence[bytes]) -> PushRequest:
    request = PushRequest([], [], [])
    for line in lines:
        text, _, capabilities = line.removesuffix(b"\n").partition(b"\0")
        if _SHALLOW.fullmatch(text) and not request.updates:
            request.shallow.append(text)
        elif command := _COMMAND.fullmatch(text):
            if not request.updates:
                request.capabilities.extend(filter(_CAPABILITY.fullmatch, capabilities.split()))
            request.updates.append(Update(*(part.decode(errors="surrogateescape") for part in command.groups())))
        else:
            raise BadInput("a seat can make only a plain push; leave out --signed")
    return request


def advertised(lines: Sequence[bytes]) -> dict[str, str]:
    """Each ref that the server has, with its object."""
    pairs = (line.partition(b"\0")[0].rstrip(b"\n").decode(errors="surrogateescape").partition(" ") for line in lines)
    return {ref: name for name, _, ref in pairs}


def objection_to(update: Update, refs: dict[str, str], protected: Sequence[str]) -> str | None:
    """Why it is refused, whatever its commits are. One that passes and is no creation has yet to prove its ancestry."""
    kind = next((each for each in _KINDS if update.ref.startswith(each)), None)
    name = update.ref.removeprefix(kind or "")
    if not kind or _BAD_NAME.search(update.ref) or _MISLEADING.match(name):
        return "a seat can push only branches, tags and notes with plain names"
    if update.deletes:
        return "a seat cannot delete on the remote"
    if kind != "refs/notes/" and _is_among(name, protected):  # git prefers a tag to the branch of its name
        return "it is in vcs.branch.protected; push another branch"
    if refs.get(update.ref, "0" * len(update.new)) != update.old:
        return "the remote has another commit there; fetch first"
    if kind == "refs/tags/" and not update.creates:
        return "a seat cannot move a tag"
    return None


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    """In any letter case, since a server may ignore it."""
    return any(fnmatchcase(name.casefold(), each.removeprefix("refs/heads/").casefold()) for each in patterns)


def objection_to_force(update: Update, rules: PushRules) -> str | None:
    """Why it cannot be forced, as far as that is known without asking the remote."""
    if not update.ref.startswith("refs/heads/"):
        return "a seat cannot force anything but a branch, even with the grant force-push; merge instead"
    if rules.is_child:
        return f"a child cannot force a push, even with the grant force-push; {_INSTEAD}"
    if _is_among(update.ref.removeprefix("refs/heads/"), rules.bases):
        return f"it is vcs.pullRequest.base, which the grant force-push does not cover; {_INSTEAD}"
    if not rules.holds_force:
        return "a seat cannot force a push without the grant force-push; run: acompose ask force-push --why TEXT --wait"
    return None


def objection_to_replacing(update: Update, listing: str | None) -> str | None:
    """`listing` is what `git ls-remote --symref` said of the remote's HEAD and branches, or None if it failed."""
    if listing is None:
        return "the keeper could not learn the remote's default branch, so it forces nothing; try again"
    rows = [line.partition("\t")[::2] for line in listing.split("\n")]
    links = {ref: value.removeprefix("ref: ") for value, ref in rows if value.startswith("ref: ")}
    if update.ref in links:
        return f"it is another name for {links[update.ref]} on the remote; push to that"
    if "HEAD" in links:
        is_default = update.ref.casefold() == links["HEAD"].casefold()
    else:  # HEAD leads to no branch, or the server tells only its commit
        is_default = (update.old, "HEAD") in rows or _is_among(update.ref.removeprefix("refs/heads/"), _USUAL_DEFAULTS)
    return (
        f"it is the remote's default branch, which the grant force-push does not cover; {_INSTEAD}"
        if is_default
        else None
    )


def objection_to_options(options: Iterable[bytes]) -> str | None:
    if all(_OPTION.fullmatch(option.removesuffix(b"\n")) for option in options):
        return None
    return "a seat can pass only the push options ci.skip and merge_request.create, .draft, .target and .title"


def descends(update: Update, commits: Iterable[bytes]) -> bool:
    """Whether `commits` lead from the new commit, parent by parent, to the old one.

    Each is known by its hash alone, so it does not matter who supplies them.
    """
    hashed = hashlib.sha1 if len(update.new) == 40 else hashlib.sha256
    reached = {update.new}
    for commit in commits:
        parents = _PARENTS.match(commit)
        if not parents or hashed(b"commit %d\0%s" % (len(commit), commit)).hexdigest() not in reached:
            return False
        reached = set(parents[1].decode().split()[1::2])
    return update.old in reached
