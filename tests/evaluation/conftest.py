from tests.engine.conftest import engine, engines  # noqa: F401
