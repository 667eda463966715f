"""A report's files: its JSON, its plot, and one HTML page that needs nothing else."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from replan.evaluation.figures import Report
from replan.evaluation.plot import escaped, plot
from replan.evaluation.table import heading, rows
from replan.evaluation.trials import Trial
from replan.plans.errors import ReplanError

_STYLE = """
:root{color-scheme:light dark;--paper:#fff;--ink:#1f2328;--faint:#59636e;--rule:#d1d9e0;--good:#1a7f37;--bad:#cf222e}
@media (prefers-color-scheme:dark){
:root{--paper:#0d1117;--ink:#e6edf3;--faint:#9ea7b3;--rule:#3d444d;--good:#3fb950;--bad:#ff7b72}}
body{font:15px/1.5 system-ui,sans-serif;background:var(--paper);color:var(--ink);max-width:70rem;margin:2rem auto;
padding:0 1rem}h1{font-size:1.4rem}h2{font-size:1.1rem;margin-top:2rem}svg{max-width:100%;height:auto}
.wide{overflow-x:auto}table{border-collapse:collapse;font-variant-numeric:tabular-nums}
th,td{padding:.35rem .8rem;border-bottom:1px solid var(--rule);text-align:right}td{white-space:nowrap}
th:first-child{text-align:left}small{display:block;color:var(--faint);font-weight:400}
.right{color:var(--good)}.wrong{color:var(--bad)}
"""


def _table(report: Report, body: Iterable[tuple[str, Iterable[str]]]) -> str:
    """`body` is markup: a row's title and its cells."""
    names = "".join(f'<th scope="col">{escaped(each.strategy)}</th>' for each in report.strategies)
    lines = (f'<tr><th scope="row">{title}</th><td>{"</td><td>".join(cells)}</td></tr>\n' for title, cells in body)
    return f'<div class="wide"><table>\n<tr><td></td>{names}</tr>\n{"".join(lines)}</table></div>'


def _outcome(trial: Trial) -> str:
    kind, word = ("wrong", "accepted, but wrong") if trial.right is False else ("right", "accepted")
    verdict = f'<span class="{kind}">{word}</span>' if trial.accepted else "not accepted"
    return f"{verdict}<small>{trial.tokens:,} tokens</small><small>{escaped(trial.run)}</small>"


def page(report: Report) -> str:
    tasks: dict[str, dict[str, str]] = {}
    for trial in report.trials:
        tasks.setdefault(trial.task, {})[trial.strategy] = _outcome(trial)
    figures = ((f"{row.title}<small>{escaped(row.meaning)}</small>", map(escaped, row.cells)) for row in rows(report))
    outcomes = ((escaped(task), [of[each.strategy] for each in report.strategies]) for task, of in tasks.items())
    title = escaped(heading(report))
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width,initial-scale=1">',
            f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>",
            plot(report),
            "<h2>Strategies</h2>",
            _table(report, figures),
            *(f"<p>{escaped(note)}</p>" for note in report.notes),
            "<h2>Tasks</h2>",
            _table(report, outcomes),
            "</body></html>\n",
        ]
    )


def save(report: Report, folder: Path) -> None:
    """Each file is replaced whole, so one can be read while the evaluation goes on."""
    files = {
        "report.json": msgspec.json.format(msgspec.json.encode(report)) + b"\n",
        "pareto.svg": plot(report).encode(),
        "report.html": page(report).encode(),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (partial := folder / f".{name}.partial").write_bytes(content)
            partial.replace(folder / name)
    except OSError as error:
        raise ReplanError(f"{folder}: the report cannot be written ({error.strerror}). Name another --out.") from None
