import hashlib
import random

import pytest

from replan.plans.policy.signatures import signature
from replan.plans.spec.nodes import Node


def signed(*, given=None, view="v", effects=0, **keys):
    return signature(Node.model_validate({"id": "a", **keys}), inputs=given or {}, view=view, effects=effects)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a b&&c>d", "  a \t b  &&\n c > d ;\n\n"),
        ("a; b", "# try again\na  # first\n\nb"),
        ("a b", "a \\\n  b"),
        ("cat <<E >f\n x\nE\nb c", "cat  << E > f\n x\nE\n\n  b   c\n"),
    ],
)
def test_idle_white_space_does_not_make_a_command_new(one, other):
    assert signed(run=one) == signed(run=other)


@pytest.mark.parametrize(
    "template",
    [
        *("echo 'a%sb'", 'echo "a%sb"', 'echo "$(echo "a%sb")"', "echo $'\\'a%sb'", "echo ${x:-a%sb}"),
        *("cat <<'E'\na%sb\nE", "cat <<A <<-B\nA\n#%sb\n\tB", "echo a#'%sb'", "echo 'a%s"),
    ],
)
def test_white_space_in_quotes_and_documents_counts(template):
    assert signed(run=template % " ") != signed(run=template % "  ")


def test_commands_that_mean_different_things_differ():
    commands = ["a 2>b", "a 2 >b", "a b", "a\nb", "ab", "a\\ b", "a $b", "a '$b'", "a | b", "a || b"]
    assert len({signed(run=command) for command in commands}) == len(commands)


def test_names_wiring_order_and_policy_do_not_count():
    checks = [{"run": "c  d"}, {"file": "f"}]
    one = signed(run="x", env={"A": "1", "B": "2"}, ensures=checks)
    other = {"id": "b", "goal": "g", "needs": "c", "inputs": {"n": "c.n"}, "retries": 2, "env": {"B": "2", "A": "1"}}
    assert signed(run="x", ensures=[{"file": "f"}, {"run": "c d"}], **other) == one


def test_every_circumstance_counts():
    changes = [{}, {"view": "w"}, {"effects": 1}, {"given": {"n": 1}}, {"given": {"n": True}}, {"text": "a  b"}]
    changes += [{"env": {"A": "1"}}, {"timeout": 5}, {"secrets": "K"}, {"ensures": {"run": "c"}}]
    assert len({signed(**{"write": "f", "text": "a b", **change}) for change in changes}) == len(changes)


def test_any_text_has_a_signature_that_leading_space_does_not_change():
    for seed in range(1500):
        pieces = random.Random(seed).choices([*"ab \n'\"`\\()<>|&;#}", "$(", "${", "<<", "$'"], k=15)
        command = "x" + "".join(pieces)
        assert signed(run=command) == signed(run=f"\n  {command}")


def test_commands_keep_the_signatures_that_released_runs_have_stored():
    """The digest comes from the code of release 0.1.0. Never update it."""
    pieces = [*"ab2 \t\n'\"`\\()<>|&;#}-", "$(", "${", "<<", "<<-", "$'", "\na\n"]
    dice = random.Random(0)
    signatures = [signed(run="x" + "".join(dice.choices(pieces, k=15))) for _ in range(2000)]
    together = hashlib.sha256("".join(signatures).encode()).hexdigest()
    assert together == "84ae3694bd764ca1377f9e1327084a5c39ef6fcc75dba39b076b7a83a1749174"
