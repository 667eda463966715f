import json
import random

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from replan.cli.commands import verifier as commands
from replan.plans.errors import Refused
from replan.verifiers.examples import Example, auc, auc_within_tasks, by_task, split
from replan.verifiers.specs import Options, parse
from replan.verifiers.verifier import Request, load_verifiers

CPU = torch.device("cpu")


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_auc_is_the_share_of_pairs_in_the_right_order():
    chance = random.Random(0)
    for _ in range(50):
        scored = [(Example("", "", "", at % 3 == 0), chance.randint(0, 4)) for at in range(chance.randint(2, 12))]
        pairs = [(a > b) + (a == b) / 2 for one, a in scored for other, b in scored if one.label > other.label]
        assert auc(scored) == pytest.approx(sum(pairs) / len(pairs))


def test_knowing_only_which_task_is_easy_is_worth_nothing_within_a_task():
    labels = {"easy": [True, True, False], "hard": [True, False, False]}
    scored = [(Example(task, "", "", label), task == "easy") for task in labels for label in labels[task]]
    assert auc(scored) > auc_within_tasks(scored) == 0.5


def test_no_task_is_on_both_sides_of_a_split():
    examples = [Example(str(at % 20), "", str(at), True) for at in range(100)]
    for seed in range(10):
        rest, apart = map(by_task, split(examples, 0.2, seed))
        assert (len(rest), len(apart), rest.keys() & apart.keys()) == (16, 4, set())


def test_a_real_model_learns_to_rank_and_is_then_served(tmp_path, capsys):
    endings = {"It passed.": True, "It crashed.": False}
    rows = [{"prompt": f"Job {n}", "candidate": text, "label": endings[text]} for n in range(20) for text in endings]
    rows.append({"prompt": "Job 1", "candidate": "long " * 600, "label": 0})
    file, out = write(tmp_path / "data.jsonl", rows), tmp_path / "ranker"
    commands.train(file, out=out, options=Options(epochs=2, batch=8, learning_rate=2e-4), json=True)
    result = json.loads(capsys.readouterr().out)
    assert (result["tasks"], result["held_out_tasks"], result["over_long"], result["auc"]) == (16, 4, 1, 1)

    (answer,) = load_verifiers(parse(str(out)), CPU)["default"].score([Request("Job 99", list(endings))])
    assert answer.scores[0] > answer.scores[1] + 0.1
    inputs = AutoTokenizer.from_pretrained(out)(["Job 99"] * 2, list(endings), padding=True, return_tensors="pt")
    plain = AutoModelForSequenceClassification.from_pretrained(out)(**inputs).logits[:, 0].sigmoid()
    assert answer.scores == pytest.approx(plain.tolist(), abs=1e-4)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"prompt": "a", "candidate": "b", "label": True}, {"prompt": "a"}], r"data.jsonl:2: write it as"),
        ([{"prompt": "a", "candidate": "b", "label": "no"}], r"data.jsonl:1"),
        ([{"prompt": "a", "candidate": "b", "label": True}], "at least 5"),
        ([{"prompt": str(n), "candidate": "b", "label": True} for n in range(6)], "both right and wrong"),
    ],
)
def test_bad_data_is_refused_and_leaves_nothing(tmp_path, rows, cause):
    with pytest.raises(Refused, match=cause):
        commands.train(write(tmp_path / "data.jsonl", rows), out=tmp_path / "ranker")
    assert [path.name for path in tmp_path.iterdir()] == ["data.jsonl"]


def test_an_existing_folder_is_not_overwritten(tmp_path):
    with pytest.raises(Refused, match="already exists"):
        commands.train(tmp_path / "data.jsonl", out=tmp_path)


def test_without_the_extra_both_commands_say_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "find_spec", lambda name: None)
    for command in (commands.serve, lambda: commands.train(out=tmp_path / "ranker")):
        with pytest.raises(Refused, match=r"pip install '\.\[verifiers\]'"):
            command()
