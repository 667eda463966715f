import random

from pathspec import GitIgnoreSpec

from replan.plans.spec.fields import matcher

NAMES = ["a", "b", "a.py", ".env", "é", "a b", "-", "!a", "#a"]
PARTS = [*NAMES, "*", "**", "*.py", "?", "[ab]", "\\!a", "a ", " a"]


def test_leaving_out_the_patterns_that_cannot_fit_changes_no_answer():
    chance, fitted = random.Random(0), 0

    def some(starts, parts):
        return (
            chance.choice(starts) + "/".join(chance.choices(parts, k=chance.randint(1, 3))) + chance.choice(["", "/"])
        )

    for _ in range(1000):
        patterns = tuple(some(["", "", "/", "!", "!/"], PARTS) for _ in range(chance.randint(0, 8)))
        whole = GitIgnoreSpec.from_lines(patterns, backend="simple")
        for path in (some([""], NAMES) for _ in range(20)):
            fitted += (fits := matcher(patterns)(path))
            assert fits == whole.match_file(path), (patterns, path)
    assert 1000 < fitted < 19_000
