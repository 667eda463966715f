import shutil
from pathlib import Path

import pytest

from tests.engine.conftest import engine, engines

__all__ = ["engine", "engines"]


@pytest.fixture
def example(tmp_path):
    """Copies an example, as its README says to."""
    return lambda name: Path(shutil.copytree(Path(__file__).parents[2] / "examples" / name, tmp_path / name))
