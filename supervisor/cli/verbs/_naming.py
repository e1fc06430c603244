"""The options that `worktree create` and `dispatch` share. Each is a field of `worktree_plan.Naming`."""

import click

from supervisor.output import option_group

naming_options = option_group(
    click.option("--type", "kind", default="feature", metavar="TYPE", help="The convention's {type}, such as fix."),
    click.option("--branch", metavar="BRANCH", help="The branch, instead of the one from vcs.branch.convention."),
    click.option("--base", metavar="REF", help="Where the branch starts. The default is HEAD."),
    click.option("--no-setup", is_flag=True, help="Do not run worktrees.setup."),
)
