from pathlib import Path

from replan.plans.lifecycle import diagram


def test_the_diagram_in_the_docs_is_the_lifecycle_table():
    assert f"```mermaid\n{diagram()}\n```" in (Path(__file__).parents[2] / "docs" / "recovery.md").read_text()
