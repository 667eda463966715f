"""The project's Markdown pages, and the fenced blocks in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("README.md", "CHANGELOG.md", "docs/*.md", "examples/*/README.md")
    for path in ROOT.glob(pattern)
)
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text(page, section=None):
    """A page, or its part under one second-level heading."""
    whole = (ROOT / page).read_text()
    return whole.split(f"\n## {section}\n")[1].split("\n## ")[0] if section else whole


def blocks(page, language, section=None):
    return [body for name, body in FENCE.findall(text(page, section)) if name == language]
