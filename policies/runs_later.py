"""Which of a workspace's files can make something run later, outside the sandbox, without anybody starting it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_HOOKS = (
    "pre-commit|pre-merge-commit|prepare-commit-msg|commit-msg|post-commit|pre-push|pre-rebase|post-checkout|post-merge"
    "|post-rewrite|post-index-change|reference-transaction|pre-auto-gc|applypatch-msg|pre-applypatch|post-applypatch"
    "|sendemail-validate"
)
_IN_GIT = r"(?:[^/]*\.git|\.bare)/(?:(?:modules|worktrees)/.+/)?"
# Each pattern matches the end of a path, from the start of a name.
_KINDS = (
    (rf"{_IN_GIT}hooks(?:/.+)?(?<!\.sample)", "a git hook"),
    (rf"{_IN_GIT}(?:config|config\.worktree|commondir|info/attributes|(?:remotes|branches)/[^/]+)", "git settings"),
    (rf"{_IN_GIT}rebase-merge/git-rebase-todo", "git rebase --continue runs its commands"),
    (r"\.git", "it says where git finds its settings and hooks"),
    (r"\.husky/.+|\.githooks/.+", "a git hook"),
    (r"\.pre-commit-config\.ya?ml|\.?lefthook(?:-local)?\.\w+|\.lintstagedrc(?:\.\w+)?", "git hooks run what it names"),
    (r"\.lfsconfig|\.gitmodules", "it says where git connects to"),
    (r"\.envrc|\.direnv/[^/]+\.rc", "direnv runs it on entering the directory"),
    (r"\.?mise(?:\.[\w.-]+)?\.toml|\.?mise/config\.toml", "mise runs what it names on entering the directory"),
    (r"\.mcp\.json|opencode\.jsonc?|\.oxagen/[^/]+\.json", "harness settings"),
    (r"\.claude/(?:settings[^/]*\.json|hooks/.+)|\.codex/(?:config\.toml|hooks\.json|rules/.+)", "harness settings"),
    (r"\.pi/(?:settings|mcp)\.json|\.pi/extensions/.+", "harness settings"),
    (r"\.opencode/(?:plugins?|tools?)/.+|\.gemini/settings\.json|\.cursor/(?:mcp|hooks)\.json", "harness settings"),
    (r"\.(?:vscode|zed)/(?:settings|tasks|launch|debug|mcp)\.json|[^/]+\.code-workspace", "editor settings"),
    (r"\.idea/.+\.xml|\.devcontainer/.+|\.devcontainer\.json|\.helix/[^/]+\.toml", "editor settings"),
    (r"\.(?:exrc|nvimrc|vimrc|lvimrc|nvim\.lua|lazy\.lua|dir-locals(?:-2)?\.el)", "editor settings"),
    (r"(?:site|dist)-packages/[^/]+\.pth|(?:site|user)customize\.py", "Python runs it at every start"),
    (r"pyvenv\.cfg|bin/activate(?:\.\w+)?", "it runs when the environment is used"),
    (
        r"\.npmrc|\.yarnrc(?:\.yml)?|\.pnpmfile\.[cm]js|\.cargo/config(?:\.toml)?",
        "a package manager runs what it names",
    ),
)
_ANY_KIND = f"(?is)(?:.*?/)??(?:{'|'.join(f'({pattern})' for pattern, _ in _KINDS)})"
_HOOK_BY_NAME = rf"(?:.*/)?(?:{_HOOKS})"


def why_it_runs_later(
    path: str, *, is_new_executable: bool = False, is_ignored: bool = False, harness_settings: "Iterable[str]" = ()
) -> str | None:
    """Why a file that was made or changed can run later, in a few words. None for an ordinary file.

    `path` is from the top of the workspace, as is each of `harness_settings`: further files and directories whose
    content a harness runs. Letter case does not count, since on macOS `.ENVRC` is `.envrc`.
    """
    import re  # the idle keeper loads this module

    if found := re.fullmatch(_ANY_KIND, path):
        return _KINDS[(found.lastindex or 0) - 1][1]
    if any(f"{path}/".startswith(f"{each}/") for each in harness_settings):
        return "harness settings"
    # `core.hooksPath` can name any directory. Packages ship files with these names, which nothing runs.
    if re.fullmatch(_HOOK_BY_NAME, path, re.DOTALL) and "node_modules" not in path.split("/"):
        return "a git hook"
    return "a new executable that git ignores" if is_new_executable and is_ignored else None
