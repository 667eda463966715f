"""Keeping the keys that lie in a workspace out of prompts, although nobody has declared them as secrets.

The files stay in every view, as a build may need them. Their values are masked wherever they turn up in a prompt: in an
excerpt, in what a command printed, or in what a probe found.
"""

import heapq
import re
from collections.abc import Iterator

from msgspec.structs import replace

from replan.activities.step import Step
from replan.common.files import Tree
from replan.models.file_text import text_of
from replan.models.gateway import Request
from replan.runtime.masking import Mask
from replan.runtime.secret_parts import WORD, is_credential, url_passwords

FILES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".git-credentials", "*.tfvars"),
    *("credentials", "credentials.*", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml"),
    *("*.pem", "*.key", "id_rsa", "id_ecdsa", "id_ed25519"),
    *("!*.example", "!*.sample", "!*.template", "!*.py", "!*.js", "!*.ts", "!*.go", "!*.rs"),
    *("!**/node_modules/**", "!**/site-packages/**"),
)
_MOST_FILES, _MOST_BYTES = 100, 64 << 10
_SETTING = re.compile(
    r"""(?:(?:secret|token|passw(?:or)?d|pass|key|auth)["']?[ \t]*[=:]|password[ \t])[ \t]*"""
    r"""(?:"([^"\n]+)"|'([^'\n]+)'|(\S+))""",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----([A-Za-z0-9+/=\s]+)")


def credentials_in(text: str) -> Iterator[str]:
    yield from _PRIVATE_KEY.findall(text)
    for match in _SETTING.finditer(text):
        value = match[match.lastindex or 0]
        if is_credential(value) and not value.startswith(("${", "$(")):
            yield match[0] if WORD.fullmatch(value) else value  # a word, such as the project's name, has other uses
    for url in (word for word in text.split() if "://" in word):
        yield from (f":{value}@" if WORD.fullmatch(value) else value for value in url_passwords(url) if value)


async def workspace_mask(step: Step, view: Tree, *, but: str = "") -> Mask:
    """Values that are in the text `but` stay, as a model that rewrites it has to keep them."""
    found = await step.resources.checker.hider.matching(step.work.run, view, FILES)
    files = (path for path, entry in found.items() if entry.kind == "file")
    values = set[str]()
    for path in heapq.nsmallest(_MOST_FILES, files, key=lambda path: (path.count("/"), path)):
        content = await step.resources.store.trees.read(view, path, _MOST_BYTES) or b""
        values.update(credentials_in(content.decode(errors="replace")))
        if (file := text_of(content, whole=False)) and file.encoding != "utf-8":
            values.update(credentials_in(file.plain))
    return Mask((value for value in values if is_credential(value) and value not in but), split=False)


def masked(request: Request, mask: Mask) -> Request:
    return replace(request, user=mask.text(request.user))
