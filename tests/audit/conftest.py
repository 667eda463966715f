from tests.storage.conftest import database, engine, engines

__all__ = ["database", "engine", "engines"]
