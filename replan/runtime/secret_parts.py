"""The parts of a secret that a program may print alone: a line of a key, the password of a URL, a value in JSON."""

import json
import re
from collections.abc import Iterator
from urllib.parse import unquote, unquote_plus

from replan.common.text import storable
from replan.runtime.settings import SHORTEST_SECRET

URL_PASSWORD = re.compile(r"://[^/:]*:([^/]*)@|[?&]password=([^&]*)")
WORD = re.compile(r"[a-z_-]{,15}")

# Stand-ins that people use where no real credential is needed. Masking one would spoil ordinary text.
_COMMON = frozenset({"changeme", "database", "development", "localhost", "password", "postgres", "postgresql"})
_PEM_FRAME = re.compile(r"-----(BEGIN|END) [A-Z ]+-----")
_SECRET_NAME = r"(?:secret|token|pass(?:word|wd|phrase)?|pwd|(?<!ssl)key|sig(?:nature)?)"  # sslkey is a path
_PUBLIC_NAME = (
    r"(?:id|name|user|login|email|account|type|host|server|address|ur[il]|endpoint|domain|region|zone|"
    r"project|bucket|db|database|schema|engine|identifier|arn|path|scope|version)s?"
)
# `user:password@host`, with or without a scheme. People often leave the password unescaped. `host:8080/` is a port.
_LOGIN = re.compile(r"(?:[\w+.:-]+://)?[^/:@\s]*:(?!//|\d+/)(.+)@")
_URL_USER = re.compile(r"://([^/:@]+)[:@]")
_SETTING = re.compile(rf"{_SECRET_NAME} *= *", re.IGNORECASE)
_QUOTED = re.compile(r"""'((?:\\.|[^'\\])*)'|"([^"]*)"|\{([^}]*)\}""")
_TOKEN = re.compile(r"(?=[A-Za-z0-9]{,20}\d)[A-Za-z0-9]{20}")  # too long to be a word, and with a digit
_NUMBER_OR_DATE = re.compile(r"[\d.:TZ +-]+")


def is_credential(value: str) -> bool:
    return len(value) >= SHORTEST_SECRET and value.lower() not in _COMMON


def url_passwords(url: str) -> Iterator[str]:
    for match in URL_PASSWORD.finditer(url):
        password = match[1] or match[2] or ""
        yield from (password, unquote(password))


def lines_of(value: str) -> set[str]:
    """The value, and each telling line of it, since output is often cut or indented by line."""
    lines = {line.strip() for line in value.splitlines()}
    telling = {line for line in lines if len(line) >= SHORTEST_SECRET and not _PEM_FRAME.fullmatch(line)}
    return {value, value.strip(), *telling} if value.strip() else set()


def credentials_inside(secret: str) -> set[str]:
    """The credentials in a secret that is JSON, a URL or a connection string."""
    try:
        document = json.loads(secret, parse_int=str, strict=False)
    except (ValueError, RecursionError):
        found = list(_in_text(secret))
    else:
        found = list(_in_json(document, ""))
    # A password that is also the name of the user or of the database is an ordinary word of the project.
    return {each for each in found if is_credential(each) and not (WORD.fullmatch(each) and secret.count(each) > 1)}


def _in_json(value: object, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _in_json(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _in_json(item, name)
    elif isinstance(value, str):
        text = storable(value)  # JSON can spell characters that have no bytes
        yield from _in_text(text)
        if _is_secret(name, text):
            yield text


def _is_secret(name: str, value: str) -> bool:
    """Whether a value in a JSON secret is to be masked. It is, unless its name or its looks show that it is public."""
    if _TOKEN.search(value) or re.search(f"{_SECRET_NAME}s?$", name, re.IGNORECASE):
        return True
    is_public = re.search(f"{_PUBLIC_NAME}$", name, re.IGNORECASE)
    return not (is_public or WORD.fullmatch(value) or _NUMBER_OR_DATE.fullmatch(value))


def _in_text(text: str) -> Iterator[str]:
    yield from url_passwords(text)
    yield from filter(_TOKEN.search, _URL_USER.findall(text))
    if login := _LOGIN.match(text):
        yield from (login[1], unquote(login[1]))
    for setting in _SETTING.finditer(text):
        yield from _setting_values(text[setting.end() :])


def _setting_values(rest: str) -> Iterator[str]:
    """The value at the start of `rest`, as each kind of connection string would read it."""
    if quoted := _QUOTED.match(rest):
        value = quoted[quoted.lastindex or 0]
        yield from (value, re.sub(r"\\(.)", r"\1", value))
        return
    line = rest.partition("\n")[0]
    in_query = line.partition("&")[0]
    yield from (in_query, unquote(in_query), unquote_plus(in_query))  # a URL
    yield line.partition(";")[0].strip()  # ODBC, ADO.NET and Azure
    yield line.partition(" ")[0]  # libpq
