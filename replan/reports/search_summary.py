"""A search as it is reported: each candidate with its parents, the gate that stopped it, and its cost."""

from replan.plans.core.model_calls import candidate_key, judging_key
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import CandidateRecord, Json, SearchRecord
from replan.plans.state.run import Run

_NO_GATE = ("pending", "ready", "passed", "certified", "partial", "cancelled")


def _cost(run: Run, candidate: CandidateRecord) -> Json:
    """A call that was cut short counts with its most, as it does in the budget."""
    entry = candidate.entry
    keys = (key(candidate.search, entry["number"]) for key in (candidate_key, judging_key))
    written, judged = (run.calls[key].spent if key in run.calls else {} for key in keys)
    output_tokens = int(written.get("output_tokens", 0))
    unpriced = run.header.spent.get("unpriced")
    return {
        "input_tokens": int(written.get("tokens", 0)) - output_tokens,
        "output_tokens": output_tokens,
        "verifier_tokens": entry.get("verifier_tokens", 0),
        "sandbox_runs": entry.get("sandbox_runs", 0),
        "usd": None if unpriced else round(written.get("usd", 0) + judged.get("usd", 0), 6),
    }


def candidate_summary(run: Run, candidate: CandidateRecord) -> Json:
    entry = candidate.entry
    return {
        "number": entry["number"],
        "mode": entry["ask"].get("mode", "fresh"),
        "parents": list(entry["ask"].get("parents", ())),
        "status": candidate.status,
        "gate": None if candidate.status in _NO_GATE else candidate.status,
        "why": candidate.why or None,
        "duplicate_of": entry.get("duplicate_of"),
        "visible": entry.get("visible"),
        "score": entry.get("score"),
        "cost": _cost(run, candidate),
    }


def search_summary(run: Run, search: SearchRecord) -> Json:
    keys = (candidate_key(search.id, number) for number in range(search.size))
    return {
        "id": search.id,
        "want": search.want,
        "strategy": search.strategy,
        "stopped": search.stopped or ("run_ended" if run.header.status in ENDED else None),
        "effective_candidates": round(search.effective, 2),
        "notes": list(search.notes),
        "candidates": [candidate_summary(run, run.candidates[key]) for key in keys],
    }


def every_candidate(run: Run, id: str) -> list[Json]:
    """Of all of a node's searches. `text`, `prompt` and `log` name blobs."""
    found = [(key, candidate) for key, candidate in run.candidates.items() if candidate.node == id]
    return [
        candidate_summary(run, candidate)
        | {
            "search": candidate.search,
            "ask": candidate.entry["ask"],
            "steps": list(candidate.entry.get("steps", ())),
            "logprob": candidate.entry.get("logprob"),
            "text": candidate.text,
            "prompt": run.calls[key].request if key in run.calls else None,
            "log": candidate.log,
        }
        for key, candidate in sorted(found, key=lambda item: (item[1].search, item[1].entry["number"]))
    ]
