"""Secrets are masked as real tools spell them, and so are the parts that tools print alone."""

import base64
import html
import json
import os
import random
import re
import shlex
import shutil
import subprocess
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import quoteattr

import pytest

from replan.runtime.masking import Mask
from replan.runtime.settings import Settings
from replan.runtime.tail import Tail
from replan.sandbox.logs import Ends

PLUM = "!Plum/Tart^9 4$"
SYMBOLS = " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\t\né€😀"


def secrets(count):
    """Each has the letters Q, W and Z. No tool adds one of those, so any that is left after masking is a leak."""
    chance = random.Random(18)
    made = [chance.choices(SYMBOLS, k=chance.randint(6, 24)) for _ in range(count)]
    return [PLUM, *("".join([first, "Q", *rest[:3], "W", *rest[3:], "Z", last]) for first, last, *rest in made)]


SECRETS = secrets(40)


def node(expression):
    return "node", f'node -e \'for (const s of process.argv.slice(1)) console.log({expression} + "\\0")\' -- "$@"'


def each(program, command):
    return program, f"for s; do {command}; printf '\\0'; done"


def jq(form):
    return "jq", f'jq -nj \'$ARGS.positional[] | ({form}), "\\u0000"\' --args -- "$@"'


TOOLS = {
    "encodeURIComponent": node("encodeURIComponent(s)"),
    "encodeURI": node("encodeURI(s)"),
    "encodeURIComponent twice": node("encodeURIComponent(encodeURIComponent(s))"),
    "URLSearchParams": node("new URLSearchParams({s})"),
    "escape": node("escape(s)"),
    "JSON in JSON": node("JSON.stringify(JSON.stringify({s}))"),
    "JSON in a URL": node("encodeURIComponent(JSON.stringify({s}))"),
    "console.log": node("util.inspect({s}, {breakLength: Infinity})"),
    "printf %q": each("bash", 'LC_ALL=C.UTF-8; printf %q "$s"'),
    "printf %q in ASCII": each("bash", 'LC_ALL=C; printf %q "$s"'),
    "set -x": each("bash", '{ set -x; : "$s"; set +x; } 2>&1'),
    "declare -p": each("bash", "declare -p s"),
    "curl": each("curl", 'curl -qs --libcurl - --data-urlencode "s=$s" file:///dev/null | grep POSTFIELDS,'),
    "jq @uri": jq("@uri"),
    "jq @html": jq("@html"),
    "jq @sh": jq("@sh"),
    "jq @csv": jq("[.] | @csv"),
    "jq @json": jq("@json"),
}


def printed(script, values):
    done = subprocess.run(["bash", "-c", script, "bash", *values], capture_output=True, check=True)
    return done.stdout.split(b"\0")[:-1]


def assert_hidden(secret, data):
    mask = Mask([secret])
    assert re.search(b"Plum|Q", data), "the tool did not print the secret"
    assert not re.search(b"Plum|Tart|[QWZ]", mask.bytes(data)), (secret, data)
    assert mask.found(data)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_secret_is_masked_as_a_real_tool_prints_it(tool):
    program, script = TOOLS[tool]
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    for secret, data in zip(SECRETS, printed(script, SECRETS), strict=True):
        assert_hidden(secret, data)


def lower_escapes(text):
    return re.sub("%..", lambda match: match[0].lower(), text)


ENCODERS = {
    "lower-case escapes": lambda s: lower_escapes(quote_plus(s)),
    "Java's URLEncoder": lambda s: quote_plus(s, safe="*").replace("~", "%7E"),
    "PHP's json_encode": lambda s: json.dumps(s).replace("/", "\\/"),
    "PHP's htmlspecialchars": lambda s: html.escape(s).replace("&#x27;", "&#039;"),
    "Go's json.Marshal": lambda s: re.sub("[<>&]", lambda m: f"\\u{ord(m[0]):04x}", json.dumps(s, ensure_ascii=False)),
    "HTML": html.escape,
    "XML": lambda s: quoteattr(s).encode("ascii", "xmlcharrefreplace").decode(),
    "shlex": shlex.quote,
    "bytes": lambda s: repr(s.encode()),
    "ascii": ascii,
    "SQL": lambda s: s.replace("'", "''"),
}


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_secret_is_masked_as_a_library_encodes_it(encoder):
    for secret in SECRETS:
        assert_hidden(secret, ENCODERS[encoder](secret).encode())


@pytest.mark.parametrize("command", ["od -An -v -tx1", "od -An -v -tx1 | tr -d ' \\n' | tr a-f A-F", "base64"])
def test_a_secret_is_masked_in_hex_and_base64_wherever_the_lines_break(command):
    script = f"for n in {{40..60}}; do printf \"%${{n}}s%s\" '' \"$1\" | {command}; printf '\\0'; done"
    for data in printed(script, [PLUM]):
        _, hidden, after = Mask([PLUM]).bytes(data).partition(b"***")
        assert hidden and len(after.strip()) <= 3, data


def test_text_that_holds_no_secret_is_left_as_it_is():
    data = bytes(range(256)) + " !Plum/Tart^9 5$ %21Plum é\\".encode()
    assert Mask([PLUM]).bytes(data) == data
    assert Mask([PLUM]).text("\ud800 " + PLUM) == "\ud800 ***"


@pytest.mark.parametrize("unit", ["\\", '\\"', "\\$", "'", '"', "%25", "&amp;"])
def test_a_near_miss_does_not_make_the_matcher_try_every_reading(unit):
    """Each unit can be read in two ways, so a matcher that tried them all would never finish."""
    mask = Mask([f"start{unit * 60}end"])
    for near in (f"start{unit * 200}-end", repr(f"start{unit * 60}-end"), json.dumps(f"start{unit * 60}-end")):
        assert mask.text(near) == near


@pytest.mark.parametrize(
    "secret",
    [
        f"postgresql://app:{quote(PLUM, safe='')}@db.test:5432/shop",
        f"postgresql://app:{PLUM}@db.test/shop",
        f"jdbc:mysql://db.test/shop?user=app&password={quote_plus(PLUM)}&ssl=true",
        f"app:{PLUM}@tcp(db.test:3306)/shop",
        f"host=db.test password='{PLUM}' dbname=shop",
        f"Server=db.test;Password={PLUM};Database=shop",
        f"Driver=x;PWD={{{PLUM}}};Server=db.test",
        json.dumps({"host": "db.test", "logins": [{"pw": PLUM}]}),
        json.dumps({"url": f"redis://:{quote(PLUM, safe='')}@db.test"}),
    ],
)
def test_the_password_in_a_secret_is_masked_when_it_is_printed_alone(secret):
    mask = Mask.of(Settings(secrets={"A": secret}))
    assert mask.text(f"app at db.test: {PLUM}, or {quote(PLUM)}") == "app at db.test: ***, or ***"


def test_the_keys_in_a_json_secret_are_masked_but_not_its_names_and_addresses():
    public = {
        "type": "service_account",
        "project_id": "shop-prod-4471",
        "client_email": "deploy@shop-prod-4471.iam.test",
        "token_uri": "https://oauth2.example.test/token",
        "sslmode": "verify-full",
        "expires": "2027-01-02T03:04:05Z",
    }
    hidden = {"passphrase": "swordfish", "pin_secret": 48151623, "hook_url": "https://a.test/T0aB1cD2eF3gH4iJ5kL6mN"}
    key = "-----BEGIN PRIVATE KEY-----\nTWFkZSB1cCBmb3IgYSB0ZXN0\n-----END PRIVATE KEY-----\n"
    mask = Mask([json.dumps(public | hidden | {"private_key": key})])
    assert [value for value in public.values() if mask.found(value)] == []
    assert {mask.text(str(value)) for value in [*hidden.values(), key, key.split("\n")[1]]} == {"***"}


def test_a_token_that_is_the_user_of_a_url_is_masked():
    token = "ghp_" + "a1B2c3D4e5" * 3
    assert Mask([f"https://{token}@git.test/a.git"]).text(token) == "***"


@pytest.mark.parametrize(
    "secret",
    [
        "postgresql://postgres:postgres@db.test/shop",
        "postgresql://inventory:inventory@db.test/inventory",
        "postgresql://inventory@db.test/shop",
        "https://db.test:8443/inventory@2",
        '{"user": "inventory", "password": "postgres"}',
    ],
)
def test_an_ordinary_word_in_a_secret_is_not_masked(secret):
    assert not Mask([secret]).found("postgres has the inventory, at db.test:8443/inventory")


COMMONEST = ["!Plum%2FTart%5E9%204%24", "!Plum/Tart%5E9%204$", "%21Plum%2fTart%5e9+4%24", "!Plum\\/Tart^9 4$"]


@pytest.mark.parametrize("spelled", [*COMMONEST, PLUM.encode().hex()])
def test_files_are_searched_for_the_commonest_spellings(spelled):
    assert any(form in spelled.encode() for form in Mask([PLUM]).forms)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_live_log_shows_no_part_of_a_spelled_secret_however_it_is_cut(encoder):
    for secret in SECRETS[:6]:
        tail = Tail(Mask([secret]), 20)
        for byte in os.fsencode(f"it is {ENCODERS[encoder](secret)} and that is all there is, ok"):
            tail.add(bytes([byte]))
            assert not re.search("Plum|Tart|[QWZ]", tail.text()), secret
        assert tail.text().startswith(" is all there is")


def test_a_live_log_holds_back_the_first_line_of_a_wrapped_secret():
    tail = Tail(Mask([PLUM]))
    tail.add(base64.encodebytes(b" " * 48 + PLUM.encode()).split()[0] + b"\n")
    assert tail.text() == "ICAg" * 16


def test_the_cut_in_a_long_log_leaves_no_part_of_a_spelled_secret():
    mask, line = Mask([PLUM]), b"got \\!Plum/Tart\\^9\\ 4\\$\n"
    for size in range(len(line), 2 * len(line) + 1):
        ends = Ends(size, size)
        ends.add(line * 20)
        kept = mask.bytes(ends.kept(mask.forms))
        assert b"got ***" in kept and not re.search(rb"Pl|um|Ta|rt|\^9", kept), size
