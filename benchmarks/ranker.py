"""Train a ranker on GSM8K's labelled model solutions, and see how often its pick of four is right.

The file is example_model_solutions.jsonl of openai/grade-school-math. Every question is held out in one of five folds.
A ranker sees a question and a solution, never which model wrote it. Each fold chooses its epoch on
a validation split of its own training questions. A tie counts as a random pick among the tied. The last line is JSON.
"""

import argparse
import json
import random
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean, stdev

import torch

from replan.verifiers.examples import Example, auc, auc_within_tasks
from replan.verifiers.loading import best_device
from replan.verifiers.specs import Options
from replan.verifiers.training import judge, train

SOURCES = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
FOLDS = 5


def questions_in(path):
    """Each is its four solutions, in the order of SOURCES."""
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    return [
        [Example(str(number), row["question"], row[name]["solution"], row[name]["is_correct"]) for name in SOURCES]
        for number, row in enumerate(rows)
    ]


def final_answer(example):
    _, marker, answer = example.candidate.rpartition("A: ")
    return answer.strip().replace(",", "") if marker else example.candidate


def pick(question, values):
    return fmean(example.label for example, value in zip(question, values, strict=True) if value == max(values))


def vote(question, weights):
    totals = defaultdict(float)
    for example, weight in zip(question, weights, strict=True):
        totals[final_answer(example)] += weight
    return pick(question, [totals[final_answer(example)] for example in question])


def held_out_scores(questions, base, device):
    shuffled, scores = random.Random(0).sample(questions, len(questions)), {}
    for fold in range(FOLDS):
        held = shuffled[fold::FOLDS]
        rest = [example for at, question in enumerate(shuffled) if at % FOLDS != fold for example in question]
        with tempfile.TemporaryDirectory() as folder:
            fit = train(rest, Path(folder), Options(base), device)
            scores.update(judge([example for question in held for example in question], Path(folder), device))
        shares = ", ".join(f"{name} {fmean(outcomes):.1%}" for name, outcomes in compare(held, scores).items())
        print(f"fold {fold + 1}, epoch {fit.epoch}: {shares}", flush=True)
    return scores


def compare(questions, scores):
    """For each way to pick, how it did on each question. A solution with no score comes last."""
    strongest = max(range(len(SOURCES)), key=lambda at: sum(question[at].label for question in questions))
    ways = {
        "random": lambda question: pick(question, [1] * len(question)),
        "shortest": lambda question: pick(question, [-len(example.candidate) for example in question]),
        "majority_vote": lambda question: vote(question, [1] * len(question)),
        "ranker": lambda question: pick(question, [scores.get(example, 0) for example in question]),
        "ranker_weighted_vote": lambda question: vote(question, [scores.get(example, 0) for example in question]),
        "strongest_source": lambda question: float(question[strongest].label),
        "oracle": lambda question: float(any(example.label for example in question)),
    }
    return {name: [way(question) for question in questions] for name, way in ways.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--base", default=Options.base)
    options, device = parser.parse_args(), best_device()
    questions = questions_in(options.file)
    scores = held_out_scores(questions, options.base, device)
    results = compare(questions, scores)
    for name, outcomes in results.items():
        gains = [own - voted for own, voted in zip(outcomes, results["majority_vote"], strict=True)]
        margin = 1.96 * stdev(gains) / len(gains) ** 0.5
        print(f"{name:<22}{fmean(outcomes):6.1%}   {100 * fmean(gains):+5.1f} ± {100 * margin:.1f} points on the vote")
    scored = list(scores.items())
    summary = {
        **{name: round(fmean(outcomes), 4) for name, outcomes in results.items()},
        "auc": round(auc(scored), 4),
        "auc_within_tasks": round(auc_within_tasks(scored), 4),
        "questions": len(questions),
        "unscored": sum(example not in scores for question in questions for example in question),
        "device": torch.cuda.get_device_name() if device.type == "cuda" else "cpu",
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
