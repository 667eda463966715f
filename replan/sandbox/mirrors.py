"""Where the worker's own package managers fetch from, as variables for a command that may use the network.

Their files are not shown to it, and credentials are taken out, since a model may have written the command.
"""

import configparser
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_PIP_PLACES = ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_CONSTRAINT")
_PIP = (
    *("PIP_INDEX_URL", *_PIP_PLACES, "PIP_NO_INDEX", "PIP_TRUSTED_HOST", "PIP_PROXY", "PIP_CERT"),
    *("PIP_TIMEOUT", "PIP_DEFAULT_TIMEOUT", "PIP_RETRIES"),
)
_OTHERS = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "NPM_CONFIG_REGISTRY", "npm_config_registry", "GOPROXY")
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
    *("PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"),
)
_TOKEN = re.compile(r"(?<=/)(?:[0-9a-f-]{32,}|(?=[\w=-]*[a-z])(?=[\w=-]*[A-Z])[\w=-]{16,})(?=/|$)")
"""Some hosted indexes take a key as a part of the path."""


def _pip_files() -> list[Path]:
    """Those that pip reads on Linux. A later one overrides an earlier one."""
    named = os.getenv("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    shared = [Path(folder, "pip/pip.conf") for folder in (os.getenv("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    config = Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config")
    own = [] if os.path.exists(named) else [Path.home() / ".pip/pip.conf", config / "pip/pip.conf"]
    return [*shared, Path("/etc/pip.conf"), *own, Path(sys.prefix, "pip.conf"), *([Path(named)] if named else [])]


def _pip_settings() -> dict[str, str]:
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in _pip_files():
        parser = configparser.RawConfigParser()
        with suppress(configparser.Error, UnicodeError):  # pip itself does not start with such a file
            parser.read(path)
        for section in sections.keys() & parser.sections():
            sections[section] |= {f"PIP_{key.upper().replace('-', '_')}": text for key, text in parser.items(section)}
    return {name: text for name, text in (sections["global"] | sections["install"]).items() if name in _PIP}


def settings() -> dict[str, str]:
    """As the worker has them, with any credentials."""
    wanted = {*_PIP, *_OTHERS, *_CERTIFICATES}
    given = {name: text for name, text in os.environ.items() if name in wanted or name.lower() in _PROXIES}
    return _pip_settings() | {name: text for name, text in given.items() if text}


def certificates(given: dict[str, str]) -> dict[str, str]:
    return {name: given[name] for name in _CERTIFICATES if os.path.isabs(given.get(name, ""))}


def _local(place: str) -> Path | None:
    return Path(unquote(place.removeprefix("file://"))) if place.startswith("file://") or "://" not in place else None


def _without_credentials(address: str) -> str:
    if len(listed := re.split(r"([,|])(?=\w+://)", address)) > 1:  # as in GOPROXY
        return "".join(map(_without_credentials, listed))
    address = re.sub(r"^(\w+://)?.*@", r"\1", address)
    scheme, slashes, rest = address.partition("://")
    if not slashes or scheme == "file":
        return address
    return f"{scheme}://{_TOKEN.sub('***', rest.partition('?')[0])}"


def variables(given: dict[str, str], is_visible: Callable[[Path], bool]) -> dict[str, str]:
    """Further places that the sandbox cannot see are left out. The index never is: the public one would stand in."""
    passed = {}
    for name, text in given.items():
        if name.lower() in _PROXIES:
            passed[name] = _without_credentials(text)
        elif name not in _CERTIFICATES:
            words = text.split()
            if name in _PIP_PLACES:
                words = [word for word in words if (path := _local(word)) is None or is_visible(path)]
            passed[name] = " ".join(map(_without_credentials, words))
    return {name: text for name, text in passed.items() if text} | certificates(given)
