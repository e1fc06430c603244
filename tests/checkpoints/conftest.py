from tests.dispatch.conftest import outside_tmux, repository, tmux
from tests.keeper.conftest import seat

__all__ = ["outside_tmux", "repository", "seat", "tmux"]
