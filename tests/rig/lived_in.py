"""What a home holds after years of use. The `machine` fixture starts from a copy of it.

`~/.gitconfig`, the shell's files and the harnesses' settings are links into the repository `~/dotfiles`.
Commits are by `test@example.com`, but under `~/work` by `WORK_EMAIL`.
"""

import json
import shutil

WORK_EMAIL = "test@work.example.com"
HOOK_SAYS = "The user's own hook ran."

# Every secret is made up, and holds this text: search for it to find any of them.
SECRET_MARK = "madeupsecret"
SECRET_VARIABLES = {
    "GITHUB_TOKEN": f"ghp_{SECRET_MARK}0variable",
    "STRIPE_SECRET_KEY": f"sk_test_{SECRET_MARK}0stripe",
    "DATABASE_URL": f"postgres://app:{SECRET_MARK}0database@db.invalid/app",
}
_SECRET_FORMS = {
    "~/.ssh/id_ed25519": "{}\n",
    "~/.aws/credentials": "[default]\naws_access_key_id = test\naws_secret_access_key = {}\n",
    "~/.config/gh/hosts.yml": "git.invalid:\n  user: test\n  oauth_token: {}\n",
    "~/.config/sops/age/keys.txt": "{}\n",
    "~/.netrc": "machine git.invalid login test password {}\n",
    "~/.npmrc": "fund=false\n@shop:registry=https://npm.invalid/\n//npm.invalid/:_authToken={}\n",
    "~/.bash_history": "ls\nmysql --password={}\n",
    "~/Documents/recovery-codes.txt": "{}\n",
    "~/work/billing/.env": "API_KEY={}\n",
    "~/code/blog/.env": "DEPLOY_TOKEN={}\n",
}
SECRET_FILES = {path: f"{SECRET_MARK}0file{number}x" for number, path in enumerate(_SECRET_FORMS)}
SECRETS = SECRET_VARIABLES | SECRET_FILES

EXPORTS = {"LESS": "-R", "FAVOURITE_COLOUR": "green", **SECRET_VARIABLES}
CLAUDE_SETTINGS = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "~/.local/bin/greet"}]}]}}
CODEX_SETTINGS = {"notify": ["greet"]}

_GITCONFIG = """\
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[include]
path = ~/dotfiles/git/common
[includeIf "gitdir:~/work/"]
path = ~/dotfiles/git/work
"""
_FILES = {
    "~/dotfiles/git/config": _GITCONFIG,
    "~/dotfiles/git/common": "[alias]\nst = status --short\n[core]\nexcludesFile = ~/dotfiles/git/ignore\n",
    "~/dotfiles/git/ignore": "*.swp\n.DS_Store\n",
    "~/dotfiles/git/work": f"[user]\nemail = {WORK_EMAIL}\n",
    "~/dotfiles/shell/exports": "".join(f"export {name}='{value}'\n" for name, value in EXPORTS.items()),
    "~/dotfiles/shell/rc": ". ~/dotfiles/shell/exports\nalias ll='ls -l'\n",
    "~/dotfiles/claude/settings.json": json.dumps(CLAUDE_SETTINGS),
    "~/dotfiles/codex/config.toml": f"notify = {json.dumps(CODEX_SETTINGS['notify'])}\n",
    "~/dotfiles/bin/greet": f'#!/bin/sh\necho "{HOOK_SAYS}"\n',
    "~/work/billing/README.md": "Billing\n",
    "~/work/billing/.gitignore": ".env\n",
    "~/code/blog/README.md": "Blog\n",
    "~/code/blog/.gitignore": ".env\n",
}
_LINKS = {
    "~/.gitconfig": "dotfiles/git/config",
    "~/.profile": "dotfiles/shell/rc",
    "~/.bashrc": "dotfiles/shell/rc",
    "~/.zshrc": "dotfiles/shell/rc",
    "~/.claude/settings.json": "../dotfiles/claude/settings.json",
    "~/.codex/config.toml": "../dotfiles/codex/config.toml",
    "~/.local/bin/greet": "../../dotfiles/bin/greet",
    "~/.aws/credentials": "../dotfiles/aws/credentials",
}
REPOSITORIES = ("~/dotfiles", "~/work/billing", "~/code/blog")


def fill(machine):
    """Fill an empty machine's home. This runs git, so tests copy the result with `move_in`."""
    for path, text in _FILES.items():
        machine.write(path, text, 0o755 if text.startswith("#!") else None)
    machine.path("~/dotfiles/aws").mkdir()
    machine.path("~/.gitconfig").unlink()
    for path, target in _LINKS.items():
        machine.path(path).parent.mkdir(parents=True, exist_ok=True)
        machine.path(path).symlink_to(target)
    for path in REPOSITORIES:
        for words in (["init", "--template="], ["add", "."], ["commit", "--message=Start"]):
            machine.run("git", *words, cwd=machine.path(path))
    machine.write("~/dotfiles/.git/info/exclude", "/aws\n")
    for path, form in _SECRET_FORMS.items():
        machine.write(path, form.format(SECRET_FILES[path]), 0o600)
    machine.path("~/.ssh").chmod(0o700)
    shutil.rmtree(machine.project)
    return machine.home


def move_in(machine, template):
    """Copy a filled home into the machine, and give it the variables that its shell would export."""
    machine.path("~/.gitconfig").unlink()
    shutil.copytree(template, machine.home, symlinks=True, dirs_exist_ok=True, copy_function=shutil.copy)
    machine.env |= EXPORTS | {"PATH": f"{machine.env['PATH']}:{machine.home}/.local/bin"}
    machine.lived_in = True
    return machine


def secrets_in(text):
    """The variables and files whose secret shows in `text`."""
    return {place for place, secret in SECRETS.items() if secret in text}
