"""Variables that send a seat's tools to places that it may write, where there are no overlays to give it a home."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from harness_adapters.protocol import File, Link, Setup
from policies import IS_MACOS
from policies.sandbox.grants import GRANTS
from policies.sandbox.reach import Reach
from policies.world import World, directory_from, expand
from supervisor.base.stand_ins import value_for_files
from supervisor.sandbox import git_copies
from supervisor.sandbox.features.feature import Confinement, Feature

CACHES = ".caches"
_RUNTIME = ".runtime"
_CACHE_VARIABLES = {
    "XDG_CACHE_HOME": "xdg",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "UV_TOOL_DIR": "uv-tools",
    "PRE_COMMIT_HOME": "pre-commit",
    "pnpm_config_store_dir": "pnpm",
    "npm_config_cache": "npm",
    "YARN_GLOBAL_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go-mod",
    "GOPATH": "go",  # whatever GOMODCACHE says, adding a module writes in its `pkg/sumdb`
    "GRADLE_USER_HOME": "gradle",
}
# Where the user has set one of these, it wins over those above.
_OVERRIDING = (
    *("NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER", "POETRY_CACHE_DIR", "PIPENV_CACHE_DIR"),
    *("CCACHE_DIR", "SCCACHE_DIR", "COURSIER_CACHE"),
)
# Directories that a tool makes in the home at its first use. One that the user has holds settings or programs too.
_MADE_AT_FIRST_USE = {
    "RUSTUP_HOME": ".rustup",
    "BUNDLE_USER_HOME": ".bundle",
    "NUGET_PACKAGES": ".nuget/packages",
    "PUB_CACHE": ".pub-cache",
    "MIX_HOME": ".mix",
    "HEX_HOME": ".hex",
    "IPYTHONDIR": ".ipython",
}
_SETTINGS_BESIDE_CACHES = {
    "CARGO_HOME": (".cargo", ("config.toml", "config", "credentials.toml")),
    "GOPATH": ("go", ("bin",)),
    "GRADLE_USER_HOME": (".gradle", ("gradle.properties", "init.gradle", "init.d")),
}
# Each variable names a tool's settings file, which is otherwise one of these.
_SETTINGS_VARIABLES = {
    "npm_config_userconfig": (".npmrc",),
    "PIP_CONFIG_FILE": (".config/pip/pip.conf", ".pip/pip.conf"),
    "GOENV": (".config/go/env",),
    "CONDARC": (".condarc",),
    "BUNDLE_USER_CONFIG": (".bundle/config",),
}
_MAVEN_VARIABLES = ("MAVEN_OPTS", "MAVEN_ARGS")  # the second needs Maven 3.9


class Caches(Feature):
    def variables(self, world: World, confinement: Confinement) -> dict[str, str | None]:
        if confinement.has_private_home:
            return {}
        return cache_variables(world, confinement.caches or Path("/tmp"), confinement.reach.workspace)

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        if not confinement.has_private_home:
            yield (
                "Point a tool that writes in the home at a directory under $XDG_CACHE_HOME, which is writable. Your "
                "pnpm store is not the user's: tell them if you remake `node_modules`, since they must then do so too."
            )


def cache_variables(world: World, home: Path, workspace: Path) -> dict[str, str | None]:
    """A cache that the seat shared with you would carry its code into your unconfined builds."""
    variables: dict[str, str | None] = {name: str(home / CACHES / each) for name, each in _CACHE_VARIABLES.items()}
    for name in filter(world.variable, _OVERRIDING):
        variables[name] = variables.get(name.lower()) or str(home / CACHES / name.lower())
    if world.kind(workspace / "pnpm-lock.yaml") == "file":  # the name before pnpm 11, which npm warns about
        variables["npm_config_store_dir"] = variables["pnpm_config_store_dir"]
    for name, place in _MADE_AT_FIRST_USE.items():
        if not world.variable(name) and world.kind(world.home / place) == "absent":
            variables[name] = str(home / place)
    unset = next((name for name in _MAVEN_VARIABLES if not world.variable(name)), None)
    if unset and " " not in f"{home}{world.home}":  # Maven splits it at spaces
        # From version 3.9 Maven also reads the repository that is named as the tail.
        variables[unset] = (
            f"-Dmaven.repo.local={home}/.m2/repository -Dmaven.repo.local.tail={world.home}/.m2/repository"
        )
    pythons = directory_from(world, "XDG_DATA_HOME", ".local/share") / "uv/python"
    if not world.variable("UV_PYTHON_INSTALL_DIR") and world.kind(pythons) == "absent":
        variables["UV_PYTHON_INSTALL_DIR"] = str(home / CACHES / "uv-python")
    browsers = directory_from(world, "XDG_CACHE_HOME", ".cache") / "ms-playwright"
    if not world.variable("PLAYWRIGHT_BROWSERS_PATH") and world.kind(browsers) == "directory":
        variables["PLAYWRIGHT_BROWSERS_PATH"] = str(browsers)
    return variables


def cache_links(world: World, confinement: Confinement, downloads: list[str]) -> Iterator[Link | File]:
    """Settings that tools keep beside their caches, and what the harness would otherwise fetch again."""
    for variable, (default, names) in _SETTINGS_BESIDE_CACHES.items():
        real = directory_from(world, variable, default)
        for name in names if world.kind(real) == "directory" else ():
            path = f"{CACHES}/{_CACHE_VARIABLES[variable]}/{name}"
            if world.kind(real / name) != "absent":
                text = _filtered(world, confinement.reach, real / name)
                yield Link(path, real / name) if text is None else File(path, text)
    for name in downloads:
        yield Link(f"{CACHES}/xdg/{name}", directory_from(world, "XDG_CACHE_HOME", ".cache") / name)


def settings_by_variable(world: World, confinement: Confinement, home: Path) -> Setup:
    """Without mounts a settings file that holds a secret is closed, so its tool is sent to a copy of the rest."""
    if confinement.backend.mounts:
        return Setup()
    setup = git_copies.git_by_variable(world, confinement.reach, home, rules_follow_files=not IS_MACOS)
    for variable, usual in _SETTINGS_VARIABLES.items():
        moved = world.variable(variable)
        for path in [expand(world, moved, world.cwd)] if moved else [world.home / each for each in usual]:
            if (text := _filtered(world, confinement.reach, path)) is not None:
                copy = f".settings/{variable}/{path.name}"
                setup += Setup(env={variable: str(home / copy)}, entries=(File(copy, text),))
                break
    for variable, files in confinement.reach.token_setup.get("files", {}).items():
        if variable not in _SETTINGS_VARIABLES:
            copies = tuple(File(f".settings/{variable}/{name}", text) for name, text in files.items())
            setup += Setup(
                env={variable: value_for_files(variable, f"{home}/.settings/{variable}", files)}, entries=copies
            )
    return setup


def _filtered(world: World, reach: Reach, given: Path) -> str | None:
    """The text of a settings file less its secret values. None if it has none."""
    path = world.resolve(given)
    return reach.copies[path].data.decode(errors="replace") if reach.rule_for(path).access == "filtered" else None


def needs_users_runtime_directory(grants: Iterable[str]) -> bool:
    return any("$XDG_RUNTIME_DIR" in path for name in grants if name in GRANTS for path in GRANTS[name].paths)


def runtime_directory(home: Path, grants: Iterable[str]) -> Setup:
    """Tools keep locks and sockets there, and yours is closed. Some grants need the variable to find theirs."""
    if needs_users_runtime_directory(grants):
        return Setup()
    if IS_MACOS:  # tools there do without one, and this path leaves too little of a socket's 104 bytes
        return Setup(env={"XDG_RUNTIME_DIR": None})
    return Setup(env={"XDG_RUNTIME_DIR": str(home / _RUNTIME)}, entries=(File(f"{_RUNTIME}/.keep", ""),))
