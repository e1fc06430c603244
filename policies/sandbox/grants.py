"""What a sandbox closes by default, and the one word that opens each thing. Paths are in the home unless absolute."""

from collections.abc import Iterable
from typing import Literal, NamedTuple


class Grant(NamedTuple):
    what: str
    paths: tuple[str, ...] = ()
    """Hidden without the grant; readable with it."""
    variables: tuple[str, ...] = ()
    located_by: tuple[str, ...] = ()
    """Variables that name further paths, such as an agent's socket."""
    if_secret: tuple[str, ...] = ()
    """Settings files that are hidden only if they hold a credential, since mirrors are set there too."""
    writable: tuple[str, ...] = ()
    pinned: tuple[str, ...] = ()
    """Files beneath `writable` that name programs to run."""
    conceals: tuple[str, ...] = ()
    """Hidden only with the grant."""
    leaves_sandbox: bool = False
    """It reaches a service that runs commands outside the sandbox, where no limit holds."""
    stand_ins: Literal["", "everywhere", "linux"] = ""
    """Where the seat gets stand-ins for its logins. On macOS a Go program trusts only the keychain's authorities."""
    whole: tuple[str, ...] = ()
    """The files that it then still gives as they are, since their tools cannot use a stand-in."""
    implies: str = ""
    """A narrower grant that comes with it."""


# The sockets there start Windows programs.
WSL_INTEROP = "/run/WSL"

GRANTS = {
    "push": Grant("pushing to the repository's remotes, without force"),
    "force-push": Grant("pushing that may also replace a branch, except a default or protected one", implies="push"),
    "sign": Grant("signing commits and tags"),
    "ssh": Grant(
        "SSH keys and the SSH agent",
        (".ssh", ".1password"),
        ("SSH_AUTH_SOCK", "SSH_AGENT_PID"),
        located_by=("SSH_AUTH_SOCK",),
        # In a user namespace root's files belong to nobody, and ssh refuses to start with such an include.
        conceals=("/etc/ssh/ssh_config.d",),
    ),
    "gpg": Grant(
        "GPG keys and the GPG agent",
        (".gnupg", "$XDG_RUNTIME_DIR/gnupg"),
        located_by=("GNUPGHOME",),
        writable=(".gnupg", "$GNUPGHOME"),
        pinned=("gpg.conf", "gpg-agent.conf", "common.conf", "dirmngr.conf", "scdaemon.conf", "gpgsm.conf"),
    ),
    "gh": Grant(
        "the GitHub login",
        (".config/gh", ".config/hub", ".config/github-copilot"),
        ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITHUB_PERSONAL_ACCESS_TOKEN"),
        located_by=("GH_CONFIG_DIR",),
        stand_ins="linux",
    ),
    "gitlab": Grant(
        "the GitLab login",
        (".config/glab-cli",),
        ("GITLAB_TOKEN", "GLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "CI_JOB_TOKEN"),
        located_by=("GLAB_CONFIG_DIR",),
        stand_ins="linux",
    ),
    "git-credentials": Grant(
        "stored git and HTTP passwords",
        (".git-credentials", ".config/git/credentials", ".netrc", ".git-credential-cache", ".cache/git/credential"),
        ("GIT_ASKPASS", "VSCODE_GIT_IPC_HANDLE"),
        located_by=("VSCODE_GIT_IPC_HANDLE",),
    ),
    "aws": Grant(
        "AWS credentials",
        (".aws",),
        (
            *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"),
            *("AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
        ),
        located_by=("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"),
        writable=(".aws/sso/cache", ".aws/cli/cache"),
    ),
    "gcloud": Grant(
        "Google Cloud credentials",
        (".config/gcloud", ".boto"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_AUTH_ACCESS_TOKEN", "GOOGLE_OAUTH_ACCESS_TOKEN"),
        located_by=("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"),
        writable=(".config/gcloud",),
    ),
    "azure": Grant(
        "Azure credentials",
        (".azure",),
        ("AZURE_CLIENT_SECRET", "ARM_CLIENT_SECRET", "AZURE_STORAGE_KEY", "AZURE_DEVOPS_EXT_PAT"),
        located_by=("AZURE_CONFIG_DIR",),
        writable=(".azure",),
    ),
    "cloud": Grant(
        "Terraform, Vault and other cloud credentials",
        (
            *(".terraform.d/credentials.tfrc.json", ".vault-token", ".pulumi/credentials.json", ".config/doctl"),
            *(".oci", ".config/sops"),
        ),
        ("VAULT_TOKEN", "TF_TOKEN_app_terraform_io", "PULUMI_ACCESS_TOKEN", "CLOUDFLARE_API_TOKEN", "FLY_API_TOKEN"),
    ),
    "kube": Grant("cluster credentials", (".kube", "/run/secrets"), located_by=("KUBECONFIG",)),
    "docker": Grant(
        "the Docker and Podman sockets and logins",
        (
            *(".docker", ".colima", ".orbstack/run", ".config/containers/auth.json"),
            *("/run/docker.sock", "/run/podman", "$XDG_RUNTIME_DIR/docker.sock", "$XDG_RUNTIME_DIR/podman"),
        ),
        ("DOCKER_AUTH_CONFIG",),
        located_by=("DOCKER_HOST", "DOCKER_CONFIG"),
        leaves_sandbox=True,
    ),
    "npm": Grant(
        "npm registry tokens",
        variables=("NPM_TOKEN", "NODE_AUTH_TOKEN", "YARN_NPM_AUTH_TOKEN"),
        if_secret=(".npmrc", ".yarnrc.yml", ".bunfig.toml"),
        stand_ins="everywhere",
    ),
    "pypi": Grant(
        "Python registry credentials",
        (".pypirc", ".config/pypoetry/auth.toml", ".local/share/uv/credentials"),
        ("TWINE_PASSWORD", "UV_PUBLISH_TOKEN", "PYPI_TOKEN", "POETRY_PYPI_TOKEN_PYPI"),
        if_secret=(".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"),
        stand_ins="everywhere",
        whole=(".config/pypoetry/auth.toml",),
    ),
    "registries": Grant(
        "Cargo, Maven, Gradle, RubyGems and Hugging Face credentials",
        (".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".cache/huggingface/token"),
        ("CARGO_REGISTRY_TOKEN", "GEM_HOST_API_KEY", "HF_TOKEN"),
        if_secret=(".m2/settings.xml", ".gradle/gradle.properties"),
        stand_ins="everywhere",
        whole=(".m2/settings.xml", ".gradle/gradle.properties"),
    ),
    "keyring": Grant(
        "password stores and the D-Bus session that serves them",
        (
            *(".password-store", ".local/share/keyrings", ".local/share/kwalletd", ".config/op", ".pgpass"),
            "$XDG_RUNTIME_DIR/bus",
        ),
        ("DBUS_SESSION_BUS_ADDRESS",),
        located_by=("DBUS_SESSION_BUS_ADDRESS",),
        leaves_sandbox=True,
    ),
    "browser": Grant(
        "browser profiles",
        (
            *(".mozilla", ".config/mozilla", ".config/google-chrome", ".config/chromium", ".config/BraveSoftware"),
            *(".config/microsoft-edge", "snap/firefox", "snap/chromium", ".var/app", "Library/Safari"),
            *("Library/Cookies", "Library/Application Support/Google/Chrome", "Library/Application Support/Firefox"),
        ),
    ),
    "history": Grant(
        "shell history",
        (".bash_history", ".zsh_history", ".local/share/fish/fish_history", ".local/share/atuin", ".python_history"),
        located_by=("HISTFILE",),
    ),
    "clipboard": Grant("an image on the clipboard, and no text"),
    "desktop": Grant(
        "the clipboard, browser, IDE and D-Bus",
        (
            *("/tmp/.X11-unix", ".Xauthority", "$XDG_RUNTIME_DIR/bus", "$XDG_RUNTIME_DIR/$WAYLAND_DISPLAY"),
            *("/run/dbus", WSL_INTEROP),
        ),
        ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "VSCODE_IPC_HOOK_CLI"),
        located_by=("XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "VSCODE_IPC_HOOK_CLI"),
        leaves_sandbox=True,
    ),
    "tmux": Grant(
        "the tmux server, which runs commands outside the sandbox",
        ("/tmp/tmux-$UID", "$TMUX_TMPDIR/tmux-$UID"),
        located_by=("TMUX",),
        leaves_sandbox=True,
    ),
}

# Each variable moves a directory, and with it the paths above that are beneath it.
MOVED_BY = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "CARGO_HOME": ".cargo",
    "GRADLE_USER_HOME": ".gradle",
    "HF_HOME": ".cache/huggingface",
}
# A selected MCP server that is started by one of these programs cannot work without the grant.
GRANT_FOR_PROGRAM = {"docker": "docker", "podman": "docker", "ssh": "ssh", "gh": "gh", "kubectl": "kube"}
# A harness's own sandbox takes its writable directories once, at its start. So it is given these, and under bubblewrap
# each is either absent or a link to a directory that is granted now.
GRANTED_LINKS = tuple(f"/run/agent-compose/granted-{number}" for number in range(1, 9))
# Where a harness that reads the clipboard from a display finds the image, under bubblewrap.
CLIPBOARD_DISPLAY = "/run/agent-compose/clipboard"
# On macOS `keyring` opens this too. Seatbelt opens the keychain's services to a seat that can write there.
KEYCHAINS = "Library/Keychains"
NETWORK_PREFIX = "net:"
VARIABLE_PREFIX = "env:"
READ_PREFIX = "read:"
PORT_PREFIX = "port:"
PREFIXES = (NETWORK_PREFIX, VARIABLE_PREFIX, READ_PREFIX, PORT_PREFIX)


def opened_by(name: str, grants: Iterable[str]) -> str | None:
    """The grant among these that is `name`, or else one that implies it."""
    found = [each for each in grants if each == name or (each in GRANTS and GRANTS[each].implies == name)]
    return name if name in found else next(iter(found), None)


def ports_in(grants: Iterable[str]) -> list[int]:
    return [int(grant.removeprefix(PORT_PREFIX)) for grant in grants if grant.startswith(PORT_PREFIX)]
