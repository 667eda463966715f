import os
from pathlib import Path

import pytest

from replan.sandbox import mirrors


def passed(**given):
    return mirrors.variables(given, lambda path: path.is_relative_to("/wheels"))


@pytest.mark.parametrize(
    ("given", "seen"),
    [
        ("https://me:p@ss@mirror.invalid/simple", "https://mirror.invalid/simple"),
        ("https://mirror.invalid/simple?key=hunter2", "https://mirror.invalid/simple"),
        ("https://mirror.invalid/aB3dE5gH7jK9mN1p/team/simple/", "https://mirror.invalid/***/team/simple/"),
        (
            "https://mirror.invalid/api/python-remote-cache/simple",
            "https://mirror.invalid/api/python-remote-cache/simple",
        ),
        ("file:///unseen/simple", "file:///unseen/simple"),
    ],
)
def test_an_index_is_passed_on_without_its_credentials(given, seen):
    assert passed(PIP_INDEX_URL=given) == {"PIP_INDEX_URL": seen}


def test_each_address_in_a_list_loses_its_credentials():
    assert passed(GOPROXY="https://a:b@one.invalid,https://c:d@two.invalid|direct") == {
        "GOPROXY": "https://one.invalid,https://two.invalid|direct"
    }


def test_a_folder_that_the_sandbox_cannot_see_is_left_out():
    given = "/wheels/a /unseen\nhttps://a:b@mirror.invalid"
    assert passed(PIP_FIND_LINKS=given, PIP_CONSTRAINT="/unseen") == {
        "PIP_FIND_LINKS": "/wheels/a https://mirror.invalid"
    }


def test_pips_variables_override_its_file_of_which_only_known_keys_are_taken(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    file = Path(tmp_path, "pip.conf")
    file.write_text("[install]\nretries = 1\n[global]\nretries = 2\nindex_url = http://a\nclient-cert = /key.pem\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(file))
    assert mirrors.settings().items() >= {"PIP_INDEX_URL": "http://a", "PIP_RETRIES": "1"}.items()
    monkeypatch.setenv("PIP_INDEX_URL", "http://b")
    assert mirrors.settings()["PIP_INDEX_URL"] == "http://b"
    assert "PIP_CLIENT_CERT" not in mirrors.settings()
