"""Secrets that a seat uses without holding them: `launch.sandbox.secrets`, and the logins of some grants.

The seat gets a stand-in for each, which the keeper's proxy replaces on the way to that secret's hosts.
"""

from collections.abc import Iterator
from pathlib import Path

from policies.config.launch_policy import LaunchPolicy
from policies.formats.typed_lists import variable_in
from policies.sandbox.grants import GRANTS, READ_PREFIX, VARIABLE_PREFIX
from policies.sandbox.reach import Copy, ReachRules, Rule
from policies.sandbox.secret_hosts import merged_secrets
from policies.sandbox.terms import Terms
from policies.world import abbreviate
from supervisor.sandbox import credentials
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Confinement, Feature
from supervisor.sandbox.tool_places import settings_text
from supervisor.sandbox.tool_settings import ToolSettings


class Tokens(Feature):
    def merge(self, terms: Terms, policy: LaunchPolicy, role: ReachRules, parent: Terms | None) -> Terms:
        secrets, notices = merged_secrets(policy, role, parent)
        return terms._replace(secrets=secrets, notices=(*terms.notices, *notices))

    def apply(self, builder: ReachBuilder) -> None:
        terms = builder.terms
        grants = [name for name in terms.allow if name in GRANTS and credentials.has_stand_ins(GRANTS[name])]
        if not (grants or terms.secrets):
            return
        from supervisor.sandbox.authorities import authority_files, overruling_variables
        from supervisor.sandbox.login_search import LoginSearch, stand_in_for

        settings = ToolSettings(builder.world, builder.workspace, builder.rule_around)
        search = LoginSearch(settings)
        for grant in grants:
            search.add(grant)
        builder.kept_variables -= {name for name in terms.secrets if VARIABLE_PREFIX + name not in terms.allow}
        # The seat has the real value of these, or is to have none.
        decided = {*filter(None, map(variable_in, terms.hide)), *builder.kept_variables}
        unused = {f"${name}" for name in (*decided, *terms.secrets)}
        copied = [path for path, (grant, text) in search.copies.items() if _copy(builder, path, grant, text)]
        unused.update(abbreviate(builder.world, path) for path in search.copies if path not in copied)
        tokens = {stand_in: token for stand_in, token in search.tokens.items() if token["source"] not in unused}
        for name, hosts in terms.secrets.items():
            if hosts and name not in decided:
                source = f"${name}"
                tokens[stand_in_for(source)] = {"source": source, "hosts": list(hosts), "grant": "", "variable": name}
        builder.hidden_variables |= {*terms.secrets, *(each["variable"] for each in tokens.values())} - {"", *decided}
        builder.notices += (_left_out(*each) for each in search.unencrypted.items() if each[0] not in unused)
        if tokens:
            files = {str(path): settings.is_users(path) for path in authority_files(settings)}
            builder.tokens = tokens
            builder.token_setup = {
                "urls": {name: url for name, url in search.urls.items() if f"${name}" not in unused},
                "files": search.files_by_variable(copied),
                "authorities": [path for path, is_users in files.items() if is_users],
                "seats_authorities": [path for path, is_users in files.items() if not is_users],
                "trust_variables": list(overruling_variables(settings)),
                "model_hosts": [host.removeprefix("*") for host in builder.contents.footprint.hosts],
            }

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        if confinement.reach.tokens:
            yield (
                "A token that starts with `stand_in_for_` works as the real one would, in a header of an HTTPS request "
                "to its own hosts. Use it as it is, and leave the proxy and certificate variables as they are. It "
                "does not work in a URL's query or a request's body."
            )
        for name, hosts in confinement.terms.secrets.items():
            if hosts:
                yield f"${name} is such a stand-in, for {', '.join(hosts)}."

    def card_rows(self, confinement: Confinement) -> Iterator[tuple[str, str]]:
        for token in confinement.reach.tokens.values():
            if not token["grant"]:
                yield "stand-in", f"{token['source']} for {', '.join(token['hosts'])}"


def _copy(builder: ReachBuilder, given: Path, grant: str, text: str) -> bool:
    """Returns false if the seat has the real file, or a rule of the user's hides it."""
    path = builder.real.of(given)
    around = builder.rule_around(path)
    if around.explicit or any(each in builder.granted_files for each in (path, *path.parents)):
        return False
    # In a private home its directory needs no hiding, and a nested seat could not see the copy in a hidden one.
    if around.access == "hidden" and builder.rule_around(around.path.parent).access == "home":
        del builder.rules[around.path]
    reason = f"{GRANTS[grant].what}, with stand-ins, granted by {builder.terms.allow[grant]}"
    builder.keep_links_to(given, reason)
    builder.copies[path] = Copy(text.encode(errors="surrogateescape"), 0o600)
    is_changed = text != settings_text(builder.world, path)
    builder.rules[path] = Rule(path, "filtered" if is_changed else "copied", reason, "--allow read:PATH")
    return True


def _left_out(source: str, grant: str) -> str:
    whole = VARIABLE_PREFIX + source[1:] if source[0] == "$" else READ_PREFIX + source
    cause = f"a login in {source} is for no https server that your settings name, so {grant} leaves it out"
    return f"warning: {cause}; add --allow {whole} to give the seat the real one"
