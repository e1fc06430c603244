"""What a model provider needs from the sandbox, for harnesses that can use any of them."""

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from harness_adapters.protocol import Footprint
from policies.errors import BadInput
from policies.sandbox.domains import split


class _Needs(NamedTuple):
    hosts: tuple[str, ...]
    variables: tuple[str, ...] = ()
    grants: tuple[str, ...] = ()


_OPENAI = _Needs(("api.openai.com", "auth.openai.com", "chatgpt.com"), ("OPENAI_API_KEY",))
_COPILOT = _Needs(("*.githubcopilot.com", "api.github.com", "github.com"))
_BEDROCK = _Needs(("*.amazonaws.com",), ("AWS_BEARER_TOKEN_BEDROCK",), ("aws",))
_VERTEX = _Needs(("*.googleapis.com",), grants=("gcloud",))
_AZURE = _Needs(("*.openai.azure.com", "login.microsoftonline.com"), ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"))

# By the ids that OpenCode and goose give them. Mantle is the newer endpoint that Claude and Codex use.
_PROVIDERS = {
    "amazon-bedrock": _BEDROCK,
    "amazon-bedrock-mantle": _BEDROCK._replace(hosts=(*_BEDROCK.hosts, "*.api.aws")),
    "anthropic": _Needs(("api.anthropic.com",), ("ANTHROPIC_API_KEY",)),
    "aws_bedrock": _BEDROCK,
    "azure": _AZURE,
    "azure_openai": _AZURE,
    "chatgpt_codex": _OPENAI,
    "databricks": _Needs((), ("DATABRICKS_TOKEN",)),
    "deepseek": _Needs(("api.deepseek.com",), ("DEEPSEEK_API_KEY",)),
    "gcp_vertex_ai": _VERTEX,
    "github-copilot": _COPILOT,
    "github_copilot": _COPILOT,
    "google": _Needs(
        ("generativelanguage.googleapis.com",), ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")
    ),
    "google-vertex": _VERTEX,
    "google-vertex-anthropic": _VERTEX,
    "groq": _Needs(("api.groq.com",), ("GROQ_API_KEY",)),
    "huggingface": _Needs(("router.huggingface.co",), ("HF_TOKEN",)),
    "mistral": _Needs(("api.mistral.ai",), ("MISTRAL_API_KEY",)),
    "openai": _OPENAI,
    "opencode": _Needs(("opencode.ai",), ("OPENCODE_API_KEY",)),
    "openrouter": _Needs(("openrouter.ai",), ("OPENROUTER_API_KEY",)),
    "xai": _Needs(("api.x.ai",), ("XAI_API_KEY",)),
}
# A key in the environment is all it takes to use a provider, so a harness that can use any of them claims them all.
PROVIDER_VARIABLES = tuple(sorted({name for each in _PROVIDERS.values() for name in each.variables}))


def provider_footprint(providers: Iterable[str], endpoints: Iterable[object]) -> Footprint:
    """The needs of the configured `providers`, and the hosts of the user's own `endpoints`."""
    needs = [_PROVIDERS[name] for name in providers if name in _PROVIDERS]
    hosts = {host for each in needs for host in each.hosts} | set(map(_host_of, endpoints))
    return Footprint(
        hosts=tuple(sorted(hosts - {""})),
        grants=tuple(sorted({grant for each in needs for grant in each.grants})),
    )


def _host_of(endpoint: object) -> str:
    if not isinstance(endpoint, str):
        return ""
    try:
        # With its port, or a local model would open every port of this machine.
        place = urlsplit(endpoint if "//" in endpoint else f"//{endpoint}").netloc.rpartition("@")[2]
        split(place)
        return place.lower()
    except (ValueError, BadInput):
        return ""
