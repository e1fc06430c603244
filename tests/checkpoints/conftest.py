from tests.keeper.conftest import seat

__all__ = ["seat"]
