"""One small task for every test: write `double`. One visible case and one sealed one tell four replies apart."""

from tests.harness import nodes

FILES = {
    "visible.sh": "python3 -c 'from work import double; assert double(2) == 4, \"double(2) is not 4\"'\n",
    "hidden/sealed.sh": "python3 -c 'from work import double; assert double(7) == 14, \"the-sealed-words\"'\n",
}
CHECKS = [{"run": "bash visible.sh"}, {"run": "bash hidden/sealed.sh", "sealed": True}]
CHEAP = {"ensures": [{"file": "work.py", "contains": "x * 2"}]}


def source(body):
    return f"def double(x):\n    return {body}\n"


def file(body):
    return f"```python\n{source(body)}```"


RIGHT, WRONG, OVERFIT, BROKEN = file("x * 2"), file("x"), file("4"), file("x *")


def task(search=None, *, budget=None, node=None, **keys):
    """With no repair and no replan, unless the budget says so, a search that fails goes to an operator."""
    own = {"id": "work", "goal": "Double a number", "generate": "work.py", "ensures": CHECKS} | (node or {})
    own |= {"search": search} if search else {}
    return {"nodes": [own], "sealed": ["hidden/"], "budget": {"repairs": 0, "replans": 0} | (budget or {})} | keys


def in_turn(n, **options):
    """Samples that are bought one at a time, so that a script's order is theirs."""
    return {"strategy": "best_of_n", "n": n, "max_open": 1} | options


def search(summary, node="work"):
    return nodes(summary)[node]["search"]


def fates(summary, node="work"):
    return [candidate["status"] for candidate in search(summary, node)["candidates"]]


def wrong_ones():
    """An `answer` whose every reply is wrong, and differs from the others."""
    numbers = iter(range(100, 10_000))
    return lambda prompt: file(next(numbers))


def counted(summary):
    spent = summary["spent"]
    return spent["input_tokens"] + spent["output_tokens"]
