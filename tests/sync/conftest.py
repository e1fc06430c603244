from tests.webapp.conftest import admin, server

__all__ = ["admin", "server"]
