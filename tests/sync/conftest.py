from tests.server.conftest import admin, server

__all__ = ["admin", "server"]
