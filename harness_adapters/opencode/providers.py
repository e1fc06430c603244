"""The model providers that OpenCode may use, as the user's own layers, logins and flags name them."""

from harness_adapters.opencode import config
from harness_adapters.protocol import Arguments, Footprint
from harness_adapters.shared.loose_tables import table_at
from harness_adapters.shared.model_providers import provider_footprint
from policies.world import World


def needs_of(world: World, layers: list[config.Layer], arguments: Arguments) -> Footprint:
    models = [layer.data.get(key) for layer in layers for key in ("model", "small_model")]
    models += [table_at(agent).get("model") for layer in layers for agent in table_at(layer.data, "agent").values()]
    models += arguments.values("--model", "-m")
    chosen = {config.filled(world, model).partition("/")[0] for model in models if isinstance(model, str)}
    tables = [table for layer in layers for table in table_at(layer.data, "provider").items()]
    urls = [
        url for _, table in tables for url in (table_at(table, "options").get("baseURL"), table_at(table).get("api"))
    ]
    needs = provider_footprint(
        chosen | {name for name, _ in tables}, [config.filled(world, url) for url in urls if isinstance(url, str)]
    )
    # These open hosts but give no grant, or a seat could get one by writing a login.
    available = set(config.logins(world))
    if not chosen:  # OpenCode then takes any provider whose key it finds, else its own
        keys = [name for name in needs.variables if name.endswith("_API_KEY") and world.variable(name)]
        available |= {"opencode", *(name.partition("_")[0].lower() for name in keys)}
    hosts = {*needs.hosts, *provider_footprint(available, ()).hosts}
    return needs._replace(hosts=tuple(sorted(hosts)), variables=(*needs.variables, config.LOGINS))


def holds_key(layer: config.Layer) -> bool:
    keys = (table_at(table, "options").get("apiKey") for table in table_at(layer.data, "provider").values())
    return any(isinstance(key, str) and not key.startswith(("{env:", "{file:")) for key in keys)
