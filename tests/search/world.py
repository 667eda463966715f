"""The shared loop in miniature, over a simulated generator, with open candidates moving on in a random order."""

from random import Random

from msgspec.structs import replace

from replan.search.candidates import Ask, Candidate, having, is_settled, started
from replan.search.stopping import remaining, stop

TOKENS = 100


def log(*entries):
    """A history from each candidate's fields."""
    history = []
    for entry in entries:
        history.append(replace(started(entry.get("ask", Ask()), history), **entry))
    return history


def failed(visible=0.0, **fields):
    return {"status": "visible", "visible": visible} | fields


def arrive(candidate: Candidate, history, random, ranked):
    fates = ["ready"] * 6 + ["cut_off", "empty", "syntax", "guard", "permission", "duplicate"]
    status = "partial" if candidate.ask.step_tokens and random.random() < 0.6 else random.choice(fates)
    twins = having(history, "ready", "passed", "visible", "sealed", "syntax", "partial", "ranking")
    if status == "duplicate" and twins:
        return {"status": status, "duplicate_of": random.choice(twins).number}
    rated = {"score": random.random(), "steps": (random.random(),), "logprob": -random.random()} if ranked else {}
    return {"status": "empty" if status == "duplicate" else status} | rated


def advance(candidate, random, luck):
    if candidate.status == "passed":
        return {"status": "certified" if random.random() < luck else "sealed"}
    visible = random.choice([0.0, 0.0, 0.5, 1.0])
    return {"status": "passed" if visible == 1 else "visible", "visible": visible, "behaviour": random.choice("abc")}


def search(strategy, seed, luck):
    """Why it stopped, the log, and each state that it went through with what the strategy then said."""
    random, history, states = Random(seed), [], []

    def change(number, **fields):
        history[number] = replace(history[number], **fields)

    while not (reason := stop(history, strategy, elapsed=len(states))):
        assert len(states) < 2000, "it does not end"
        asks, selection = strategy.ask(history), strategy.select(history)
        states.append((list(history), asks, selection))
        for number in selection.prune:
            change(number, status="ranking")
        for ask in asks:
            history.append(started(ask, history))
        if is_settled(history) and not selection.prune:
            return "exhausted", history, states
        moves = [*(each.number for each in having(history, "pending")), *selection.check]
        assert moves or selection.prune, "it waits for nothing"
        if not moves:
            continue
        chosen = history[random.choice(moves)]
        if chosen.status == "pending":
            tokens = min(TOKENS, remaining(history, strategy).get("max_tokens", TOKENS))  # as a reservation does
            change(chosen.number, output_tokens=tokens, **arrive(chosen, history, random, strategy.rankers))
        elif remaining(history, strategy).get("max_sandbox_runs") == 0:
            return "max_sandbox_runs", history, states
        else:
            assert chosen.status in ("ready", "passed")
            change(chosen.number, sandbox_runs=chosen.sandbox_runs + 1, **advance(chosen, random, luck))
    return reason, history, states
