from tests.engine.conftest import engine, engines

__all__ = ["engine", "engines"]
