"""What each tool keeps in a user's home. A seat's private home holds these, and nothing else of the real one.

Paths are in the home unless absolute, and any name in them may be a glob. A directory that also holds a login, a
history or another project's source is listed by its parts.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Tool(NamedTuple):
    programs: list[str] | tuple[()] = ()
    """Toolchains and global installs. Copy-on-write, and a user's install replaces a seat's."""
    caches: list[str] | tuple[()] = ()
    """Copy-on-write."""
    settings: list[str] | tuple[()] = ()
    """Files, or small directories of them. A seat gets copies, less secret values."""
    emptied: list[str] | tuple[()] = ()
    """Private files among the programs or caches. A seat finds them empty."""
    databases: list[str] | tuple[()] = ()
    """Files that index a cache. A seat's version serves the next until the user's changes."""
    variables: Mapping[str, str] = {}
    """Each variable that moves a file or directory, and where that is otherwise. Paths beneath it move too."""
    keys: Mapping[str, str] = {}
    """The same for each key in the tool's settings."""


def _in_each(directories: Sequence[str], *names: str) -> list[str]:
    return [f"{directory}/{name}" for directory in directories for name in names]


XDG = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}
# Many tools keep things in each of these, so none is ever shown whole.
SHARED = (".local", *XDG.values(), "Library", "Library/Caches", "Library/Application Support")

_FNM_ROOTS = (".fnm", ".local/share/fnm", "Library/Application Support/fnm")
_CONDARCS = (".condarc", "condarc", "condarc.d", ".mambarc")
_CONDA_ROOTS = ("miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".local/share/mamba")
_CONDA_ENVIRONMENTS = (*_CONDA_ROOTS, *_in_each([*_CONDA_ROOTS, ".conda"], "envs/*"))

TOOLS = {
    # Node
    "npm": Tool(
        programs=[*_in_each([".npm-global", ".npm-packages"], "bin", "lib"), ".node_modules"],
        caches=[".npm/_cacache", ".npm/_npx", ".cache/node-gyp", ".cache/node/corepack", ".cache/electron"],
        settings=[".npmrc", ".npm-global/etc/npmrc"],
        variables={
            "npm_config_cache": ".npm",
            "NPM_CONFIG_CACHE": ".npm",
            "npm_config_prefix": ".npm-global",
            "NPM_CONFIG_PREFIX": ".npm-global",
            "npm_config_userconfig": ".npmrc",
            "NPM_CONFIG_USERCONFIG": ".npmrc",
            "COREPACK_HOME": ".cache/node/corepack",
        },
        keys={"cache": ".npm", "prefix": ".npm-global"},
    ),
    "pnpm": Tool(
        programs=[".local/share/pnpm", "Library/pnpm"],
        caches=[".local/share/pnpm/store", "Library/pnpm/store", ".pnpm-store", ".cache/pnpm", "Library/Caches/pnpm"],
        settings=[".npmrc", *_in_each([".config/pnpm", "Library/Preferences/pnpm"], "rc", "config.yaml", "auth.ini")],
        databases=[*_in_each([".local/share/pnpm/store", ".pnpm-store"], "v*/index.db"), ".cache/pnpm/*.jsonl"],
        variables={
            "PNPM_HOME": ".local/share/pnpm",
            "PNPM_CONFIG_HOME": ".config/pnpm",
            "npm_config_store_dir": ".pnpm-store",
            "pnpm_config_store_dir": ".pnpm-store",
            "PNPM_CONFIG_STORE_DIR": ".pnpm-store",
        },
        keys={"store-dir": ".pnpm-store", "storeDir": ".pnpm-store"},
    ),
    "yarn": Tool(
        programs=[".yarn/bin", ".yarn/lib", ".yarn/releases", ".config/yarn/global"],
        caches=[".yarn/berry", ".local/share/yarn/berry", ".cache/yarn", "Library/Caches/Yarn"],
        settings=[".yarnrc", ".yarnrc.yml"],
        variables={"YARN_GLOBAL_FOLDER": ".yarn/berry", "YARN_CACHE_FOLDER": ".cache/yarn"},
        keys={"globalFolder": ".yarn/berry"},
    ),
    "bun": Tool(
        programs=[".bun/bin", ".bun/install/global"],
        caches=[".bun/install/cache", ".cache/.bun/install/cache"],
        settings=[".bunfig.toml", ".config/.bunfig.toml"],
        variables={
            "BUN_INSTALL": ".bun",
            "BUN_INSTALL_CACHE_DIR": ".bun/install/cache",
            "BUN_INSTALL_GLOBAL_DIR": ".bun/install/global",
        },
    ),
    # Its cache also holds each program's local storage, and compiled copies of local source.
    "deno": Tool(
        programs=[".deno/bin"],
        caches=_in_each([".cache/deno", "Library/Caches/deno"], "deps", "remote", "npm"),
        variables={"DENO_INSTALL": ".deno", "DENO_INSTALL_ROOT": ".deno", "DENO_DIR": ".cache/deno"},
    ),
    "nvm": Tool(
        programs=[".nvm", ".config/nvm"],
        settings=_in_each([".nvm", ".config/nvm"], "versions/node/*/etc/npmrc"),
        variables={"NVM_DIR": ".nvm"},
    ),
    "fnm": Tool(
        programs=[*_FNM_ROOTS],
        settings=_in_each(_FNM_ROOTS, "node-versions/*/installation/etc/npmrc"),
        variables={"FNM_DIR": ".fnm"},
    ),
    "volta": Tool(programs=[".volta"], emptied=[".volta/log/*"], variables={"VOLTA_HOME": ".volta"}),
    # Its MCP server keeps browser profiles, with their logins, beside the browsers.
    "playwright": Tool(
        caches=_in_each(
            [".cache/ms-playwright", "Library/Caches/ms-playwright"], "chromium*", "firefox*", "webkit*", "ffmpeg*"
        ),
        variables={"PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright"},
    ),
    "puppeteer": Tool(caches=[".cache/puppeteer"], variables={"PUPPETEER_CACHE_DIR": ".cache/puppeteer"}),
    "cypress": Tool(caches=[".cache/Cypress"], variables={"CYPRESS_CACHE_FOLDER": ".cache/Cypress"}),
    # Python
    "pip": Tool(
        programs=[".local/lib/python*", "Library/Python"],
        caches=[".cache/pip", "Library/Caches/pip"],
        settings=[".config/pip/pip.conf", ".pip/pip.conf", "Library/Application Support/pip/pip.conf"],
        variables={"PYTHONUSERBASE": ".local", "PIP_CACHE_DIR": ".cache/pip", "PIP_CONFIG_FILE": ".pip/pip.conf"},
        keys={"cache-dir": ".cache/pip"},
    ),
    "uv": Tool(
        programs=[".local/share/uv/python", ".local/share/uv/tools"],
        caches=[".cache/uv"],
        settings=[".config/uv/uv.toml", ".config/uv/.python-version"],
        variables={
            "UV_CACHE_DIR": ".cache/uv",
            "UV_CONFIG_FILE": ".config/uv/uv.toml",
            "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
            "UV_TOOL_DIR": ".local/share/uv/tools",
        },
        keys={"cache-dir": ".cache/uv"},
    ),
    # Its logs, and its record of each install, repeat index addresses with their passwords.
    "pipx": Tool(
        programs=_in_each([".local/pipx", ".local/share/pipx", "Library/Application Support/pipx"], "venvs", "shared"),
        caches=[".cache/pipx"],
        settings=_in_each([".local/pipx", ".local/share/pipx"], "venvs/*/pipx_metadata.json"),
        variables={"PIPX_HOME": ".local/pipx"},
    ),
    "poetry": Tool(
        programs=_in_each([".local/share/pypoetry", "Library/Application Support/pypoetry"], "venv", "python"),
        caches=[".cache/pypoetry", "Library/Caches/pypoetry"],
        settings=[".config/pypoetry/config.toml", "Library/Application Support/pypoetry/config.toml"],
        variables={
            "POETRY_HOME": ".local/share/pypoetry",
            "POETRY_DATA_DIR": ".local/share/pypoetry",
            "POETRY_CACHE_DIR": ".cache/pypoetry",
            "POETRY_CONFIG_DIR": ".config/pypoetry",
        },
        keys={"cache-dir": ".cache/pypoetry"},
    ),
    "pipenv": Tool(
        caches=[".local/share/virtualenvs", ".cache/pipenv"], variables={"PIPENV_CACHE_DIR": ".cache/pipenv"}
    ),
    "pyenv": Tool(
        programs=[".pyenv"], settings=[".pyenv/vars", ".pyenv/versions/*/pip.conf"], variables={"PYENV_ROOT": ".pyenv"}
    ),
    # An environment keeps its own variables, and the list of downloads can have a channel's token.
    "conda": Tool(
        programs=[*_CONDA_ROOTS, ".conda/envs"],
        caches=[".conda/pkgs"],
        settings=[
            *(".condarc", ".mambarc"),
            *_in_each([".conda", ".config/conda", *_CONDA_ENVIRONMENTS], *_CONDARCS),
            *_in_each(_CONDA_ENVIRONMENTS, "pip.conf", "conda-meta/state", "etc/conda/activate.d/env_vars.sh"),
        ],
        emptied=_in_each([*_CONDA_ROOTS, ".conda"], "pkgs/urls", "pkgs/urls.txt"),
        variables={
            "MAMBA_ROOT_PREFIX": "micromamba",
            "CONDARC": ".condarc",
            "CONDA_PKGS_DIRS": ".conda/pkgs",
            "CONDA_ENVS_PATH": ".conda/envs",
            "CONDA_ENVS_DIRS": ".conda/envs",
        },
    ),
    "pixi": Tool(
        programs=[".pixi/bin", ".pixi/envs"],
        caches=[".cache/rattler", "Library/Caches/rattler"],
        settings=[".pixi/config.toml", ".pixi/manifests", ".config/pixi/config.toml"],
        variables={"PIXI_HOME": ".pixi", "PIXI_CACHE_DIR": ".cache/rattler"},
    ),
    # Each patch is what some project had not staged when it was committed.
    "pre-commit": Tool(
        caches=[".cache/pre-commit"],
        emptied=[".cache/pre-commit/patch*", ".cache/pre-commit/pre-commit.log"],
        databases=[".cache/pre-commit/db.db"],
        variables={"PRE_COMMIT_HOME": ".cache/pre-commit"},
    ),
    "linters": Tool(settings=[".config/ruff", ".config/mypy/config", ".mypy.ini", ".pylintrc"]),
    # Other languages
    "go": Tool(
        programs=["go/bin", "sdk/go1*"],
        caches=["go/pkg", "go/pkg/mod", ".cache/go-build", "Library/Caches/go-build"],
        settings=[".config/go/env", "Library/Application Support/go/env"],
        variables={
            "GOPATH": "go",
            "GOBIN": "go/bin",
            "GOMODCACHE": "go/pkg/mod",
            "GOCACHE": ".cache/go-build",
            "GOENV": ".config/go/env",
        },
        keys={"GOPATH": "go", "GOBIN": "go/bin", "GOMODCACHE": "go/pkg/mod", "GOCACHE": ".cache/go-build"},
    ),
    "rust": Tool(
        programs=[".rustup", ".cargo/bin"],
        caches=[".cargo/registry", ".cargo/git", ".cache/sccache"],
        settings=[
            *_in_each([".cargo"], "config", "config.toml", "env", "env.fish", ".crates.toml", ".crates2.json"),
            ".config/rustfmt",
        ],
        variables={"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup", "SCCACHE_DIR": ".cache/sccache"},
    ),
    "maven": Tool(
        caches=[".m2/repository", ".m2/wrapper"],
        settings=[".m2/settings.xml", ".m2/toolchains.xml", ".mavenrc"],
        variables={"MAVEN_USER_HOME": ".m2"},
        keys={"localRepository": ".m2/repository"},
    ),
    # The rest of its caches are other projects' compiled scripts and outputs, and a key.
    "gradle": Tool(
        programs=[".gradle/jdks"],
        caches=[".gradle/caches/modules-2", ".gradle/wrapper"],
        settings=_in_each([".gradle"], "gradle.properties", "init.gradle", "init.gradle.kts", "init.d"),
        variables={"GRADLE_USER_HOME": ".gradle"},
    ),
    "sdkman": Tool(
        programs=[".sdkman"],
        settings=[".sdkman/candidates/maven/*/conf/settings.xml"],
        variables={"SDKMAN_DIR": ".sdkman"},
    ),
    "java": Tool(
        programs=[".jdks", ".jenv"],
        caches=[".ivy2/cache", ".cache/coursier", "Library/Caches/Coursier"],
        variables={"COURSIER_CACHE": ".cache/coursier"},
    ),
    "ruby": Tool(
        programs=[".rbenv", ".rvm", ".rubies", ".gem/ruby", ".local/share/gem/ruby"],
        caches=[".gem/specs", ".cache/gem", ".bundle/cache"],
        settings=[".gemrc", ".config/gem/gemrc", ".bundle/config", ".irbrc", ".rbenv/vars"],
        variables={
            "RBENV_ROOT": ".rbenv",
            "GEM_HOME": ".gem/ruby",
            "BUNDLE_USER_HOME": ".bundle",
            "BUNDLE_USER_CACHE": ".bundle/cache",
            "BUNDLE_USER_CONFIG": ".bundle/config",
        },
    ),
    # Private keys of certificates are in the same directory.
    "dotnet": Tool(
        programs=_in_each(
            [".dotnet"], "dotnet", "host", "sdk", "sdk-manifests", "shared", "packs", "templates", "tools"
        ),
        caches=[".nuget/packages", ".local/share/NuGet"],
        settings=[".nuget/NuGet/NuGet.Config", ".config/NuGet/NuGet.Config"],
        variables={"DOTNET_ROOT": ".dotnet", "NUGET_PACKAGES": ".nuget/packages"},
    ),
    "dart": Tool(
        programs=[".pub-cache/bin", ".pub-cache/global_packages", "fvm/versions"],
        caches=[".pub-cache/hosted", ".pub-cache/hosted-hashes", ".pub-cache/git"],
        variables={"PUB_CACHE": ".pub-cache", "FVM_CACHE_PATH": "fvm"},
    ),
    "swift": Tool(
        programs=["Library/Developer/Toolchains", ".swiftly"],
        caches=["Library/Caches/org.swift.swiftpm", ".cache/org.swift.swiftpm"],
    ),
    "ccache": Tool(
        caches=[".ccache", ".cache/ccache", "Library/Caches/ccache"],
        settings=[".ccache/ccache.conf", ".config/ccache/ccache.conf"],
        variables={"CCACHE_DIR": ".ccache", "CCACHE_CONFIGPATH": ".config/ccache/ccache.conf"},
        keys={"cache_dir": ".ccache"},
    ),
    # What `make install` and `npm install --global` put beside ~/.local/bin.
    "local": Tool(programs=_in_each([".local/lib"], "node_modules", "pkgconfig", "*.so", "*.so.*")),
    # Managers of toolchains
    "asdf": Tool(
        programs=[".asdf"],
        settings=[".asdfrc", ".tool-versions", ".asdf/installs/nodejs/*/etc/npmrc"],
        variables={"ASDF_DATA_DIR": ".asdf", "ASDF_DIR": ".asdf", "ASDF_CONFIG_FILE": ".asdfrc"},
    ),
    # Its cache and the rest of its state hold other projects' variables and the output of their tasks.
    "mise": Tool(
        programs=[".local/share/mise"],
        caches=[".local/state/mise/trusted-configs"],
        settings=[
            *_in_each([".config/mise"], "config*.toml", "mise*.toml", "settings.toml", "conf.d"),
            ".local/share/mise/installs/node/*/etc/npmrc",
        ],
        variables={
            "MISE_DATA_DIR": ".local/share/mise",
            "MISE_STATE_DIR": ".local/state/mise",
            "MISE_CONFIG_DIR": ".config/mise",
            "MISE_GLOBAL_CONFIG_FILE": ".config/mise/config.toml",
        },
    ),
    # Its `var` holds the data of the databases that it runs, and its `etc` their settings.
    "homebrew": Tool(
        programs=_in_each(
            [".linuxbrew", "/home/linuxbrew/.linuxbrew"],
            *("bin", "sbin", "lib", "include", "share", "opt", "Cellar", "Homebrew", "var/homebrew"),
            *("etc/ca-certificates", "etc/openssl*/cert.pem", "etc/ld.so.*"),
        ),
        caches=[".cache/Homebrew"],
        variables={"HOMEBREW_CACHE": ".cache/Homebrew"},
    ),
    "nix": Tool(
        programs=[".nix-profile", ".nix-defexpr", ".local/state/nix/profile", ".local/state/nix/profiles"],
        settings=[".config/nix/nix.conf", ".config/nix/registry.json", ".nix-channels"],
    ),
    # Harnesses
    "opencode": Tool(programs=[".opencode/bin"], caches=[".cache/opencode"]),
    # Shells, git and editors
    "sh": Tool(
        settings=[".profile", ".shrc", ".kshrc", ".inputrc", ".dircolors", ".terminfo", ".aliases"],
        variables={"ENV": ".shrc"},
    ),
    "bash": Tool(
        programs=[".oh-my-bash", ".bash_it", ".local/share/bash-completion"],
        settings=[
            *(".bashrc", ".bashrc.d", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".bash_env"),
            *(".bash_it/custom", ".oh-my-bash/custom/*.sh"),
        ],
        variables={"BASH_ENV": ".bash_env"},
    ),
    "zsh": Tool(
        programs=[".oh-my-zsh", ".zprezto", ".zim", ".antidote", ".zplug", ".local/share/zinit", "powerlevel10k"],
        caches=[".cache/antidote"],
        settings=[
            *_in_each([".", ".config/zsh"], ".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout", ".p10k.zsh"),
            *(".zpreztorc", ".zimrc", ".zsh_plugins.txt", ".zsh_plugins.zsh", ".zfunc", ".config/zsh/*.zsh"),
            *(".oh-my-zsh/custom/*.zsh", ".zprezto/runcoms/z*"),
        ],
        variables={"ZDOTDIR": ".config/zsh", "ZSH": ".oh-my-zsh"},
    ),
    "fish": Tool(programs=[".local/share/omf"], settings=[".config/fish", ".config/omf"]),
    "terminal": Tool(
        programs=[".fzf"],
        settings=[".config/starship.toml", ".config/direnv/direnvrc", ".config/bat/config", ".ripgreprc", ".tmux.conf"],
        variables={"STARSHIP_CONFIG": ".config/starship.toml"},
    ),
    "git": Tool(
        settings=[".gitconfig", *_in_each([".config/git"], "config", "ignore", "attributes"), ".config/jj/config.toml"],
        variables={"GIT_CONFIG_GLOBAL": ".gitconfig"},
    ),
    "curl": Tool(settings=[".curlrc", ".wgetrc"]),
    "vim": Tool(
        programs=_in_each([".vim"], "autoload", "bundle", "plugged", "pack", "colors"),
        settings=[".vimrc", ".vim/vimrc", ".vim/after"],
    ),
    "neovim": Tool(
        programs=_in_each([".local/share/nvim"], "lazy", "site", "mason", "runtime"),
        settings=[".config/nvim"],
    ),
    "emacs": Tool(
        programs=_in_each([".emacs.d", ".config/emacs"], "elpa", "straight"),
        settings=[".emacs", *_in_each([".emacs.d", ".config/emacs"], "init.el", "early-init.el", "custom.el", "lisp")],
    ),
    "editors": Tool(settings=[".nanorc", ".config/helix", ".config/micro/*.json", ".selected_editor"]),
}

# Tools look for these in every directory above the one that they run in.
INHERITED = (
    *(".editorconfig", ".tool-versions", "mise.toml", ".mise.toml", ".nvmrc", ".node-version", ".python-version"),
    *(".ruby-version", "rust-toolchain.toml", ".cargo/config.toml", ".npmrc", ".yarnrc.yml"),
    *("AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", ".goosehints"),
)
# Each names a file that a tool cannot work without, such as a company's certificate authority.
FILE_VARIABLES = (
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"),
    *("RIPGREP_CONFIG_PATH", "PYTHONSTARTUP", "INPUTRC"),
)
# In a private home a hard link cannot cross mounts, and a directory of the user's cannot be renamed. These say to copy.
OVERLAY_VARIABLES = {"UV_LINK_MODE": "copy", "RUSTUP_PERMIT_COPY_RENAME": "1"}
