"""What every launch knows of goose, also one that does not use it."""

from pathlib import Path
from typing import ClassVar, NamedTuple

from harness_adapters.protocol import Belongings, Declaration, Sources
from harness_adapters.shared.model_providers import PROVIDER_VARIABLES
from policies.roles.layouts import Layout, LoadPoints
from policies.world import World, directory_from

CONFIG = ".config/goose"
SKILLS = ".agents/skills"
# The secret that each built-in provider cannot work without, and its hosts where `model_providers` does not know them.
PROVIDERS = {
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


class Places(NamedTuple):
    config: Path
    data: Path
    state: Path
    agents: Path


def places(world: World) -> Places:
    root = Path(world.variable("GOOSE_PATH_ROOT") or "")
    if root.is_absolute():
        return Places(root / "config", root / "data", root / "state", root / ".agents")
    return Places(
        directory_from(world, "XDG_CONFIG_HOME", ".config") / "goose",
        directory_from(world, "XDG_DATA_HOME", ".local/share") / "goose",
        directory_from(world, "XDG_STATE_HOME", ".local/state") / "goose",
        world.home / ".agents",
    )


class GooseDeclaration(Declaration):
    name = "goose"
    layout = Layout(
        name,
        repo=LoadPoints(".goosehints", ".agents/skills", additions=("AGENTS.md",)),
        home=LoadPoints(f"{CONFIG}/.goosehints", SKILLS),
    )
    workspace_sources: ClassVar[Sources] = {
        "conventions": (".goosehints", "AGENTS.md"),
        "skills": (".goose/skills", ".agents/skills", ".claude/skills"),
        "agents": (".goose/agents", ".agents/agents", ".claude/agents"),
    }
    user_sources: ClassVar[Sources] = {
        "conventions": (f"{CONFIG}/.goosehints", f"{CONFIG}/AGENTS.md", ".agents/AGENTS.md"),
        "skills": (".agents/skills", f"{CONFIG}/skills", ".claude/skills", ".config/agents/skills"),
        "agents": (".goose/agents", ".agents/agents", f"{CONFIG}/agents", ".claude/agents"),
    }

    def belongings(self, world: World) -> Belongings:
        own = places(world)
        # Only the settings say whether such a key is goose's.
        other_keys = sorted({key for key, *_ in PROVIDERS.values()} - {"", *PROVIDER_VARIABLES})
        return Belongings(
            # A login is saved by a rename beside the real file, so the whole directory is needed.
            writable=(own.config, own.data, own.state),
            logins=(own.config, own.data, own.state),
            server_secrets=(own.config / "config.yaml",),
            project_settings=(".agents/plugins", ".agents/recipes", ".goose/recipes", ".config/goose"),
            variables=PROVIDER_VARIABLES,
            is_complete=not (any(map(world.variable, other_keys)) or world.entries(own.config / "custom_providers")),
        )


DECLARATION = GooseDeclaration()
