from tests.durability.conftest import spawn  # noqa: F401
from tests.engine.conftest import engine, engines  # noqa: F401
