import base64
import json
import subprocess
import sys
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replan.runtime.masking import Mask, without_password
from replan.runtime.settings import Settings


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text("ab/+ \"'\\é\n~?😀", min_size=8, max_size=90).map("k{}y".format), st.binary(max_size=5))
def test_a_secret_is_hidden_in_each_common_encoding(secret, around):
    mask, raw = Mask([secret]), secret.encode()
    texts = [secret, json.dumps(secret), json.dumps(secret, ensure_ascii=False), quote(secret), quote_plus(secret)]
    texts += [encode(around + raw + around).decode() for encode in (base64.b64encode, base64.urlsafe_b64encode)]
    for text in [*texts, base64.encodebytes(raw).decode()]:
        assert mask.found(text) and mask.found(text.encode())
        assert len(mask.text(text)) <= 24 and not mask.found(mask.text(text))
        assert mask.bytes(text.encode()) == mask.text(text).encode()


def test_each_line_of_a_key_is_hidden_but_not_its_frame():
    mask = Mask(["-----BEGIN PRIVATE KEY-----\nfirst-line-of-it\nsecond-line-of-it\n}\n"])
    assert mask.text("> second-line-of-it }") == "> *** }"
    assert not mask.found("-----BEGIN PRIVATE KEY-----")


def test_a_secret_that_holds_another_is_hidden_whole():
    assert Mask(["open-sesame", "open-sesame-wide", ""]).text("a open-sesame-wide b") == "a *** b"


def test_values_are_masked_in_keys_strings_and_numbers():
    value = {"12345678": ["a 12345678", 12345678, 7, None, True]}
    assert Mask(["12345678"]).value(value) == {"***": ["a ***", "***", 7, None, True]}


def test_every_credential_is_masked_but_no_common_word(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "of-a-provider")
    keys = {"model_key": "of-the-model", "temporal_api_key": "of-temporal", "secrets": {"A": "of-a-node"}}
    mask = Mask.of(Settings(database_url="postgresql://me:of%40the-database@db/x", **keys))
    assert mask.text("of-a-provider of-the-model of-temporal of-a-node of@the-database") == "*** *** *** *** ***"
    mask = Mask.of(Settings(database_url="postgresql://postgres:postgres@db/x", model_key="EMPTY"))
    assert not mask.found("postgres is EMPTY")


def test_a_url_is_shown_with_no_password_however_short():
    assert without_password("postgresql://x:x@db:1/x?password=x&a=x") == "postgresql://x:***@db:1/x?password=***&a=x"


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_no_line_of_the_log_holds_a_secret(log_format, monkeypatch):
    monkeypatch.setenv("REPLAN_SECRET_A", 'open"sesame\\é')
    monkeypatch.setenv("REPLAN_LOG_FORMAT", log_format)
    script = """
import logging, pathlib, structlog, warnings
from replan.runtime.logs import configure
from replan.runtime.settings import load_settings
configure(settings := load_settings())
secret = settings.secrets["A"]
structlog.get_logger().info("ours\\x1b", nested={"a": [secret]}, thing=pathlib.Path(secret))
structlog.get_logger().debug("unwanted")
logging.getLogger("library").warning("theirs %s", secret)
logging.getLogger("library").warning("malformed", secret)
warnings.warn(secret)
try:
    raise KeyError(secret)
except KeyError:
    structlog.get_logger().exception("caught")
raise ValueError(secret)
"""
    log = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert all(word in log for word in ("ours", "theirs ***", "UserWarning: ***", "KeyError", "ValueError: ***"))
    assert not any(word in log for word in ("sesame", "unwanted", "\x1b"))
    if log_format == "json":
        assert [json.loads(line)["level"] for line in log.splitlines()][:2] == ["info", "warning"]
