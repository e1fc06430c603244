"""goose's model providers: which one a launch uses, where it is, and where its key is kept."""

from harness_adapters.goose.config import Config, filed_secrets
from harness_adapters.protocol import Arguments, Footprint
from harness_adapters.shared.loose_tables import read_leniently
from harness_adapters.shared.model_providers import provider_footprint
from policies.formats.documents import parse_json
from policies.world import World

# The secret that each cannot work without, and its hosts where `model_providers` does not know them.
_BUILT_IN = {
    "aimlapi": ("AIMLAPI_API_KEY", "api.aimlapi.com"),
    "alibaba": ("DASHSCOPE_API_KEY", "dashscope-intl.aliyuncs.com"),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "atomic_chat": ("", "localhost:1337"),
    "avian": ("AVIAN_API_KEY", "api.avian.io"),
    "azure_foundry": ("AZURE_FOUNDRY_API_KEY",),
    "azure_openai": ("AZURE_OPENAI_API_KEY",),
    "celeris": ("CELERIS_API_KEY", "inference.celeris.ai"),
    "cerebras": ("CEREBRAS_API_KEY", "api.cerebras.ai"),
    "custom_deepseek": ("DEEPSEEK_API_KEY", "api.deepseek.com"),
    "custom_tensorix": ("TENSORIX_API_KEY", "api.tensorix.ai"),
    "databricks": ("DATABRICKS_TOKEN",),
    "empiriolabs": ("EMPIRIOLABS_API_KEY", "api.empiriolabs.ai"),
    "eurouter": ("EUROUTER_API_KEY", "api.eurouter.ai"),
    "fireworks-ai": ("FIREWORKS_API_KEY", "api.fireworks.ai"),
    "friendli": ("FRIENDLI_API_KEY", "api.friendli.ai"),
    "futurmix": ("FUTURMIX_API_KEY", "futurmix.ai"),
    "gemini_oauth": ("", "*.googleapis.com"),
    "github_copilot": ("GITHUB_COPILOT_TOKEN",),
    "gondola": ("GONDOLA_API_KEY", "api.gondola-ai.com"),
    "google": ("GOOGLE_API_KEY",),
    "groq": ("GROQ_API_KEY",),
    "huggingface": ("HF_TOKEN",),
    "iflytek": ("SPARK_API_PASSWORD", "spark-api-open.xf-yun.com"),
    "iflytek_astron": ("ASTRON_API_KEY", "maas-token-api.cn-huabei-1.xf-yun.com"),
    "inception": ("INCEPTION_API_KEY", "api.inceptionlabs.ai"),
    "kimi_code": ("", "api.kimi.com", "auth.kimi.com"),
    "litellm": ("LITELLM_API_KEY",),
    "llama_swap": ("", "localhost:8080"),
    "lmstudio": ("", "localhost:1234"),
    "lynkr": ("", "localhost:8081"),
    "meta": ("META_MODEL_API_KEY", "api.meta.ai"),
    "minimax": ("MINIMAX_API_KEY", "api.minimax.io"),
    "mistral": ("MISTRAL_API_KEY",),
    "moonshot": ("MOONSHOT_API_KEY", "api.moonshot.cn"),
    "nano-gpt": ("NANOGPT_API_KEY", "nano-gpt.com"),
    "nearai": ("NEARAI_API_KEY", "cloud-api.near.ai"),
    "novita": ("NOVITA_API_KEY", "api.novita.ai"),
    "nvidia": ("NVIDIA_API_KEY", "integrate.api.nvidia.com"),
    "ollama": ("", "localhost:11434"),
    "ollama_cloud": ("OLLAMA_CLOUD_API_KEY", "ollama.com"),
    "omlx": ("", "localhost:8000"),
    "openai": ("OPENAI_API_KEY",),
    "opencode_go": ("OPENCODE_API_KEY", "opencode.ai"),
    "opencode_zen": ("OPENCODE_API_KEY", "opencode.ai"),
    "openrouter": ("OPENROUTER_API_KEY",),
    "opper": ("OPPER_API_KEY", "api.opper.ai"),
    "orcarouter": ("ORCAROUTER_API_KEY", "api.orcarouter.ai"),
    "ovhcloud": ("OVHCLOUD_API_KEY", "oai.endpoints.kepler.ai.cloud.ovh.net"),
    "perplexity": ("PERPLEXITY_API_KEY", "api.perplexity.ai"),
    "pleumrouter": ("PLEUMROUTER_API_KEY", "router.pleum.ai"),
    "routstr": ("ROUTSTR_API_KEY", "api.routstr.com"),
    "sakana": ("SAKANA_API_KEY", "api.sakana.ai"),
    "saladcloud": ("SALAD_CLOUD_API_KEY", "ai.salad.cloud"),
    "saygm": ("SAYGM_API_KEY", "api.saygm.com"),
    "scaleway": ("SCW_SECRET_KEY", "api.scaleway.ai"),
    "snowflake": ("SNOWFLAKE_TOKEN",),
    "tanzu_ai": ("TANZU_AI_API_KEY",),
    "tetrate": ("TETRATE_API_KEY", "api.router.tetrate.ai"),
    "together": ("TOGETHER_API_KEY", "api.together.xyz"),
    "trustedrouter": ("TRUSTEDROUTER_API_KEY", "api.trustedrouter.com"),
    "venice": ("VENICE_API_KEY", "api.venice.ai"),
    "vercel_ai_gateway": ("AI_GATEWAY_API_KEY", "ai-gateway.vercel.sh"),
    "xai": ("XAI_API_KEY",),
    "xai_oauth": ("", "api.x.ai", "auth.x.ai"),
    "zai": ("ZHIPU_API_KEY", "api.z.ai"),
    "zai_coding_plan": ("ZAI_CODING_PLAN_API_KEY", "api.z.ai"),
    "zhipu": ("ZHIPU_API_KEY", "open.bigmodel.cn"),
}


def chosen(config: Config, world: World, arguments: Arguments) -> str:
    given = arguments.values("--provider") or [world.variable("GOOSE_PROVIDER") or ""]
    return str(given[-1] or config.get("active_provider") or config.get("GOOSE_PROVIDER") or "")


def starts_own_servers(provider: str, is_given_servers: bool) -> bool:
    """Some providers are another harness. goose holds only Claude Code to its own list, and only if it has one."""
    if provider == "claude-code":
        return not is_given_servers
    return provider in ("codex", "cursor-agent", "gemini-cli") or provider.endswith("-acp")


def needs_of(config: Config, world: World, provider: str) -> Footprint:
    directory = config.path.parent
    custom = read_leniently(world, directory / "custom_providers" / f"{provider}.json", parse_json)
    key, *hosts = _BUILT_IN.get(provider, ("",))
    key = str(custom.get("api_key_env") or key)
    settings = [config.get(f"{provider.upper()}_{ending}") for ending in ("HOST", "BASE_URL", "ENDPOINT")]
    needs = provider_footprint([provider], [each for each in (*settings, custom.get("base_url")) if each] or hosts)
    uses_keyring = bool(key) and not (world.variable(key) or config.get("GOOSE_DISABLE_KEYRING"))
    # goose falls back on the file wherever the keyring is closed, so the file may exist and hold other secrets.
    in_keyring = (
        uses_keyring and key not in filed_secrets(world) and world.kind(directory / provider / "oauth") == "absent"
    )
    return needs._replace(
        grants=needs.grants + ("keyring",) * in_keyring,
        unless_filed=("keyring", key) if uses_keyring else None,
        variables=tuple(dict.fromkeys(filter(None, (*needs.variables, key)))),
    )
