"""What each tool keeps in a user's home. A seat's private home holds these, and nothing else of the real one.

Paths are in the home unless absolute. A directory that also holds a login is listed by its parts.
"""

from collections.abc import Mapping
from typing import NamedTuple


class Tool(NamedTuple):
    programs: str = ""
    """Toolchains and global installs. Copy-on-write, and a user's install replaces a seat's."""
    caches: str = ""
    """Copy-on-write."""
    settings: str = ""
    """Files, or small directories of them. A seat gets copies, less secret values. The last name may be a glob."""
    moved_by: Mapping[str, str] = {}
    """Each variable that moves a file or directory, and where that is otherwise. Paths beneath it move too."""


def listed(paths: str) -> list[str]:
    """The paths of one field, which has a space between them and `_` for a space inside one under `Library`."""
    return [path.replace("_", " ") if path.startswith("Library/") else path for path in paths.split()]


XDG = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}

TOOLS = {
    # Node
    "npm": Tool(
        ".npm-global .npm-packages .local/lib/node_modules .node_modules",
        ".npm/_cacache .npm/_npx .cache/node-gyp .cache/node/corepack .cache/typescript .cache/electron",
        ".npmrc",
        {
            **dict.fromkeys(("npm_config_cache", "NPM_CONFIG_CACHE"), ".npm"),
            **dict.fromkeys(("npm_config_prefix", "NPM_CONFIG_PREFIX"), ".npm-global"),
            **dict.fromkeys(("npm_config_userconfig", "NPM_CONFIG_USERCONFIG"), ".npmrc"),
            "COREPACK_HOME": ".cache/node/corepack",
        },
    ),
    "pnpm": Tool(
        ".local/share/pnpm Library/pnpm",
        ".pnpm-store .cache/pnpm Library/Caches/pnpm",
        ".config/pnpm/rc .config/pnpm/config.yaml",
        {
            "PNPM_HOME": ".local/share/pnpm",
            "npm_config_store_dir": ".pnpm-store",
            "pnpm_config_store_dir": ".pnpm-store",
        },
    ),
    "yarn": Tool(
        ".yarn/bin .yarn/releases .config/yarn/global",
        ".yarn/berry .cache/yarn Library/Caches/Yarn",
        ".yarnrc .yarnrc.yml",
        {"YARN_GLOBAL_FOLDER": ".yarn/berry", "YARN_CACHE_FOLDER": ".cache/yarn"},
    ),
    "bun": Tool(".bun", "", ".bunfig.toml", {"BUN_INSTALL": ".bun", "BUN_INSTALL_CACHE_DIR": ".bun/install/cache"}),
    "deno": Tool(".deno", ".cache/deno Library/Caches/deno", "", {"DENO_INSTALL": ".deno", "DENO_DIR": ".cache/deno"}),
    "nvm": Tool(".nvm .config/nvm", moved_by={"NVM_DIR": ".nvm"}),
    "fnm": Tool(".fnm .local/share/fnm Library/Application_Support/fnm", moved_by={"FNM_DIR": ".fnm"}),
    "volta": Tool(".volta", moved_by={"VOLTA_HOME": ".volta"}),
    "playwright": Tool(
        caches=".cache/ms-playwright Library/Caches/ms-playwright .cache/puppeteer .cache/Cypress",
        moved_by={"PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright"},
    ),
    # Python
    "pip": Tool(
        ".local/lib .local/include Library/Python .virtualenvs .local/share/virtualenvs",
        ".cache/pip Library/Caches/pip .local/share/virtualenv",
        ".config/pip/pip.conf .pip/pip.conf",
        {"PIP_CACHE_DIR": ".cache/pip", "PIP_CONFIG_FILE": ".pip/pip.conf", "WORKON_HOME": ".virtualenvs"},
    ),
    "uv": Tool(
        ".local/share/uv/python .local/share/uv/tools",
        ".cache/uv",
        ".config/uv/uv.toml .config/uv/.python-version",
        {
            "UV_CACHE_DIR": ".cache/uv",
            "UV_CONFIG_FILE": ".config/uv/uv.toml",
            "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
            "UV_TOOL_DIR": ".local/share/uv/tools",
        },
    ),
    "pipx": Tool(
        ".local/pipx .local/share/pipx Library/Application_Support/pipx",
        ".cache/pipx",
        "",
        {"PIPX_HOME": ".local/pipx"},
    ),
    "poetry": Tool(
        ".local/share/pypoetry",
        ".cache/pypoetry Library/Caches/pypoetry",
        ".config/pypoetry/config.toml",
        {"POETRY_HOME": ".local/share/pypoetry", "POETRY_CACHE_DIR": ".cache/pypoetry"},
    ),
    "pyenv": Tool(".pyenv", moved_by={"PYENV_ROOT": ".pyenv"}),
    "conda": Tool(
        "miniconda3 anaconda3 miniforge3 mambaforge micromamba .conda .local/share/mamba .pixi",
        ".cache/conda .cache/rattler",
        ".condarc .mambarc .config/conda/.condarc",
        {"MAMBA_ROOT_PREFIX": "micromamba", "CONDARC": ".condarc", "PIXI_HOME": ".pixi"},
    ),
    "pre-commit": Tool(caches=".cache/pre-commit", moved_by={"PRE_COMMIT_HOME": ".cache/pre-commit"}),
    "ruff": Tool(settings=".config/ruff .config/mypy/config .mypy.ini .pylintrc"),
    # Other languages
    "go": Tool(
        "go/bin sdk",
        "go/pkg .cache/go-build Library/Caches/go-build .cache/gopls .cache/golangci-lint",
        ".config/go/env Library/Application_Support/go/env",
        {"GOPATH": "go", "GOMODCACHE": "go/pkg/mod", "GOCACHE": ".cache/go-build", "GOENV": ".config/go/env"},
    ),
    "rust": Tool(
        ".rustup .cargo/bin",
        ".cargo/registry .cargo/git .cache/sccache",
        ".cargo/config .cargo/config.toml .cargo/env .cargo/env.fish .config/rustfmt",
        {"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup"},
    ),
    "maven": Tool("", ".m2/repository .m2/wrapper", ".m2/settings.xml .m2/toolchains.xml .mavenrc"),
    "gradle": Tool(
        ".gradle/jdks",
        ".gradle/caches .gradle/wrapper",
        ".gradle/gradle.properties .gradle/init.gradle .gradle/init.gradle.kts .gradle/init.d",
        {"GRADLE_USER_HOME": ".gradle"},
    ),
    "sdkman": Tool(".sdkman .jdks .jenv", ".ivy2/cache .cache/coursier", "", {"SDKMAN_DIR": ".sdkman"}),
    "ruby": Tool(
        ".rbenv .rvm .rubies .gem/ruby .local/share/gem/ruby",
        ".gem/specs .cache/gem .bundle/cache",
        ".gemrc .bundle/config .irbrc",
        {"RBENV_ROOT": ".rbenv", "GEM_HOME": ".gem/ruby", "BUNDLE_USER_HOME": ".bundle"},
    ),
    "dotnet": Tool(
        ".dotnet/dotnet .dotnet/host .dotnet/sdk .dotnet/sdk-manifests .dotnet/shared .dotnet/packs .dotnet/templates "
        ".dotnet/tools",
        ".nuget/packages .local/share/NuGet",
        ".nuget/NuGet/NuGet.Config",
        {"DOTNET_ROOT": ".dotnet", "NUGET_PACKAGES": ".nuget/packages"},
    ),
    "dart": Tool(
        ".pub-cache/bin .pub-cache/global_packages flutter fvm",
        ".pub-cache/hosted .pub-cache/hosted-hashes .pub-cache/git",
        "",
        {"PUB_CACHE": ".pub-cache", "FLUTTER_ROOT": "flutter"},
    ),
    "ccache": Tool(
        "", ".ccache .cache/ccache Library/Caches/ccache", ".config/ccache/ccache.conf", {"CCACHE_DIR": ".ccache"}
    ),
    # Managers of toolchains
    "asdf": Tool(".asdf", "", ".asdfrc", {"ASDF_DATA_DIR": ".asdf", "ASDF_DIR": ".asdf"}),
    "mise": Tool(
        ".local/share/mise",
        ".cache/mise .local/state/mise",
        ".config/mise/*.toml .config/mise/conf.d",
        {"MISE_DATA_DIR": ".local/share/mise", "MISE_CACHE_DIR": ".cache/mise", "MISE_CONFIG_DIR": ".config/mise"},
    ),
    "homebrew": Tool(".linuxbrew /home/linuxbrew/.linuxbrew", ".cache/Homebrew"),
    "nix": Tool(
        ".nix-profile .nix-defexpr .local/state/nix .local/share/nix/trusted-settings.json",
        ".cache/nix",
        ".config/nix/nix.conf .config/nix/registry.json .nix-channels",
    ),
    # Harnesses
    "opencode": Tool(".opencode/bin", ".cache/opencode"),
    # Shells, git and editors
    "sh": Tool(settings=".profile .shrc .kshrc .inputrc .dircolors .terminfo .aliases", moved_by={"ENV": ".shrc"}),
    "bash": Tool(
        ".oh-my-bash .bash_it .local/share/bash-completion",
        "",
        ".bashrc .bashrc.d .bash_profile .bash_login .bash_logout .bash_aliases "
        ".bash_it/custom .oh-my-bash/custom/*.sh",
        {"BASH_ENV": ".bash_env"},
    ),
    "zsh": Tool(
        ".oh-my-zsh .zprezto .zim .antidote .zplug .local/share/zinit .fzf powerlevel10k",
        ".cache/antidote",
        ".zshenv .zprofile .zshrc .zlogin .zlogout .zpreztorc .zimrc .p10k.zsh .zsh_plugins.* .zfunc "
        ".oh-my-zsh/custom/*.zsh .config/zsh/.zshenv .config/zsh/.zprofile .config/zsh/.zshrc .config/zsh/*.zsh",
        {"ZDOTDIR": ".config/zsh", "ZSH": ".oh-my-zsh"},
    ),
    "fish": Tool(".local/share/omf", "", ".config/fish .config/omf"),
    "prompt": Tool(settings=".config/starship.toml .config/direnv/direnvrc .config/bat/config .ripgreprc .tmux.conf"),
    "git": Tool(
        settings=".gitconfig .config/git/config .config/git/ignore .config/git/attributes .config/jj/config.toml",
        moved_by={"GIT_CONFIG_GLOBAL": ".gitconfig"},
    ),
    "curl": Tool(settings=".curlrc .wgetrc"),
    "vim": Tool(".vim/autoload .vim/bundle .vim/plugged .vim/pack .vim/colors", "", ".vimrc .vim/vimrc .vim/after"),
    "neovim": Tool(".local/share/nvim/lazy .local/share/nvim/site .local/share/nvim/mason", "", ".config/nvim"),
    "emacs": Tool(".emacs.d/elpa .emacs.d/straight", "", ".emacs .emacs.d/*.el .config/emacs/*.el"),
    "editors": Tool(settings=".nanorc .config/helix .config/micro/*.json .selected_editor"),
}

# Tools look for these in every directory above the one that they run in.
INHERITED = (
    *(".editorconfig", ".tool-versions", "mise.toml", ".mise.toml", ".nvmrc", ".node-version", ".python-version"),
    *(".ruby-version", "rust-toolchain.toml", ".cargo/config.toml", ".npmrc", ".yarnrc.yml"),
    *("AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", ".goosehints"),
)
# Each names a file that a tool cannot work without, such as a company's certificate authority.
FILE_VARIABLES = (
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"),
    *("RIPGREP_CONFIG_PATH", "PYTHONSTARTUP", "INPUTRC"),
)
