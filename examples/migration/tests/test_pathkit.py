import os
from pathlib import Path

import pytest
from pathkit.album import album
from pathkit.anchored import anchored
from pathkit.compiled import compiled
from pathkit.distinct import distinct
from pathkit.expanded import expanded
from pathkit.extension import extension
from pathkit.first_found import first_found
from pathkit.is_dangling import is_dangling
from pathkit.is_hidden import is_hidden
from pathkit.is_package import is_package
from pathkit.is_stale import is_stale
from pathkit.kilobytes import kilobytes
from pathkit.kind import kind
from pathkit.log_file import log_file
from pathkit.numbered import numbered
from pathkit.only_images import only_images
from pathkit.page_url import page_url
from pathkit.settings_file import settings_file
from pathkit.short_label import short_label
from pathkit.sibling import sibling
from pathkit.title import title


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_extension():
    assert extension("a/photo.JPG") == "jpg"
    assert extension("a.tar.gz") == "gz"
    assert extension("v1.0/README") == ""


def test_title():
    assert title("notes/road_trip.md") == "Road Trip"


def test_is_hidden():
    assert is_hidden("home/.profile")
    assert not is_hidden(".config/app.ini")


def test_sibling():
    assert sibling("a/b/c.txt", "d.txt") == "a/b/d.txt"
    assert sibling("c.txt", "d.txt") == "d.txt"


def test_compiled():
    assert compiled("src/main.c") == "src/main.o"


def test_log_file():
    assert log_file("/var/log", "api", "monday") == "/var/log/api/monday.log"


def test_anchored():
    assert anchored("/etc/hosts", "/srv") == "/etc/hosts"
    assert anchored("www", "/srv") == "/srv/www"


def test_album():
    assert album("photos/rome/1.jpg") == "rome"
    assert album("1.jpg") == ""


def test_kilobytes():
    Path("big").write_bytes(bytes(1025))
    assert kilobytes("big") == 2


def test_first_found():
    Path("b").touch()
    assert first_found(["a", "b"]) == "b"
    assert first_found(["a"]) is None


def test_kind():
    Path("a").touch()
    assert [kind("."), kind("a"), kind("b")] == ["folder", "file", "missing"]


def test_is_stale():
    Path("old").touch()
    Path("new").touch()
    os.utime("old", (1, 1))
    assert is_stale("old", "new")
    assert not is_stale("new", "old")


def test_is_package():
    assert not is_package(".")
    Path("__init__.py").touch()
    assert is_package(".")


def test_is_dangling():
    os.symlink("gone", "bad")
    os.symlink(".", "good")
    assert [is_dangling("bad"), is_dangling("good"), is_dangling("gone")] == [True, False, False]


def test_settings_file(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    assert settings_file("vim") == "/home/me/.vimrc"


def test_distinct():
    os.symlink("a", "link")
    assert distinct(["a", "./a", "link", "b"]) == 2


def test_numbered():
    assert numbered("out/page.html", 2) == "out/page-2.html"


def test_only_images():
    assert only_images(["a.png", "b.txt", "c/d.jpg", "png"]) == ["a.png", "c/d.jpg"]


def test_short_label():
    assert short_label("a/b/c.txt") == "c.txt (a/b)"


def test_page_url():
    assert page_url("/srv/site/news/1.html", "/srv/site") == "/news/1.html"


def test_expanded(monkeypatch):
    monkeypatch.setenv("APP", "shop")
    assert expanded("/srv/$APP/../${APP}2/$NOT_SET") == "/srv/shop2/$NOT_SET"
