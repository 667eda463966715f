from tests.durability.conftest import counter
from tests.engine.conftest import engine, engines

__all__ = ["counter", "engine", "engines"]
