"""What OpenCode needs from the sandbox, which depends on the providers that the user's files and flags name."""

from harness_adapters.opencode import config
from harness_adapters.opencode.declaration import (
    DECLARATION,
    config_directories,
    config_directory,
)
from harness_adapters.protocol import Arguments, Footprint
from harness_adapters.shared.loose_tables import table_at
from harness_adapters.shared.model_providers import PROVIDER_VARIABLES, provider_footprint
from policies.errors import BadInput
from policies.world import World


def footprint_of(world: World, arguments: Arguments) -> Footprint:
    own, directories = DECLARATION.belongings(world), config_directories(world)
    # A checkout's files never widen reach, and a file that OpenCode cannot read configures nothing.
    try:
        layers, secret = config.user_layers(world), []
    except (BadInput, PermissionError):  # any of the files may then hold a secret
        layers, secret = [], list(own.server_secrets)
    users = [layer for layer in layers if layer.path.parent in directories]
    # Its own seats get a copy of the usual directory's files, and read those in `~/.opencode` where they are.
    copied = [layer for layer in users if layer.path.parent == config_directory(world)]
    secret += [each.path for each in users if _holds_key(each) or (each not in copied and config.servers_in(each))]
    provider = _provider(world, layers, arguments)
    return own.footprint(pinned=())._replace(
        logins=(*own.logins, *secret),
        server_secrets=tuple(layer.path for layer in copied if config.servers_in(layer)),
        hosts=provider.hosts,
        grants=provider.grants,
    )


def _provider(world: World, layers: list[config.Layer], arguments: Arguments) -> Footprint:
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
        keys = [name for name in PROVIDER_VARIABLES if name.endswith("_API_KEY") and world.variable(name)]
        available |= {"opencode", *(name.partition("_")[0].lower() for name in keys)}
    hosts = {*needs.hosts, *provider_footprint(available, ()).hosts}
    return needs._replace(hosts=tuple(sorted(hosts)))


def _holds_key(layer: config.Layer) -> bool:
    keys = (table_at(table, "options").get("apiKey") for table in table_at(layer.data, "provider").values())
    return any(isinstance(key, str) and not key.startswith(("{env:", "{file:")) for key in keys)
