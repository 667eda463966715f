import json
import os
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from hypothesis import given, settings
from hypothesis import strategies as st

from replan import Refused, Settings
from replan.audit import exports
from replan.common.text import canonical
from replan.runtime import signing
from tests.audit.superuser import bad

KEPT = Path(__file__).parent / "format-1"
TRAIL, KEY = KEPT / "trail.jsonl", KEPT / "public.pem"
LINES = TRAIL.read_bytes().splitlines(keepends=True)


async def verify(folder, lines, key=KEY):
    (folder / "trail").write_bytes(b"".join(lines))
    return await exports.verify_file(folder / "trail", signing.trusted_keys(Settings(), [key]))


def test_a_stored_export_verifies_with_no_server_and_only_against_a_given_key(tmp_path):
    def replan(*words):
        command = [sys.executable, "-m", "replan.cli.main", "audit", "verify", *words]
        return subprocess.run(command, env=os.environ | {"REPLAN_HOME": str(tmp_path / "home")}, capture_output=True)

    (tmp_path / "cut").write_bytes(b"".join(LINES[:-1]))
    good, cut, keyless = replan(TRAIL, "--key", KEY), replan(tmp_path / "cut", "--key", KEY), replan(TRAIL)
    assert [each.returncode for each in (good, cut, keyless)] == [0, 1, 2]
    assert b"(accepted) is only partly checked" in good.stdout and b"verifies" not in good.stdout
    assert b"cut off" in cut.stdout and b"--key" in keyless.stderr
    assert not (tmp_path / "home").exists()


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.data())
def test_no_changed_bit_and_no_lost_event_passes(data):
    lines, index = list(LINES), data.draw(st.integers(1, len(LINES) - 1))
    if data.draw(st.booleans()):
        del lines[index]
    else:
        line = bytearray(lines[index])
        line[data.draw(st.integers(0, len(line) - 2))] ^= 1 << data.draw(st.integers(0, 7))
        lines[index] = bytes(line)
    keys, header = signing.trusted_keys(Settings(), [KEY]), exports._header(TRAIL, lines[0])
    if exports._verify(header, iter(lines[1:]), keys)["ok"]:
        assert meaning(lines) == meaning(LINES)  # base64 has spare bits


def meaning(lines):
    def decoded(fields):
        return {
            key: b64decode(value) if key in ("signature", "sig", "payload") else value for key, value in fields.items()
        }

    return [json.loads(line, object_hook=decoded) for line in lines]


async def test_an_export_that_a_forger_signs_or_strips_fails(tmp_path):
    header, key = json.loads(LINES[0]), Ed25519PrivateKey.generate()
    events, head = LINES[1 + header["heads"] :], json.loads(LINES[header["heads"]])["head"]
    forged = [canonical(header | {"heads": 1}) + b"\n", canonical(signing.sign(key, head)) + b"\n", *events]
    assert bad(await verify(tmp_path, forged)) == {"signature"}
    assert bad(await verify(tmp_path, [canonical(header | {"heads": 0}) + b"\n", *events[:-1]])) == {"signature"}
    for first, why in [(b"{}", "not an exported trail"), (canonical(header | {"version": 2}), "version 2")]:
        with pytest.raises(Refused, match=why):
            await verify(tmp_path, [first + b"\n", *LINES[1:]])


async def test_an_export_attests_its_result_and_holds_no_sealed_or_private_text(engine, tmp_path):
    client, file = engine.client, tmp_path / "trail.jsonl"
    files = {"answer.txt": "the-sealed-words", "people.csv": "the-private-words"}
    task = {"sealed": ["answer.txt"], "private": ["people.csv"], "repair": False}
    node = {"id": "read", "run": "cat people.csv", "ensures": [{"run": "cat answer.txt", "sealed": True}]}
    run = (await engine.run(task | {"nodes": [node]}, files))["id"]
    await client.audit_export(run, file)
    assert (b"-words" in file.read_bytes(), file.stat().st_mode & 0o777) == (False, 0o600)
    assert (await client.audit_verify(file))["ok"]
    with pytest.raises(Refused, match="it exists"):
        await client.audit_export(run, file)

    envelope = json.loads(file.read_bytes().splitlines()[1])["envelope"]
    payload, key = b64decode(envelope["payload"]), load_pem_public_key((await client.audit_key()).encode())
    key.verify(
        b64decode(envelope["signatures"][0]["sig"]),
        b"DSSEv1 28 application/vnd.in-toto+json " + str(len(payload)).encode() + b" " + payload,
    )
    assert list(json.loads(payload)["subject"][0]["digest"].values()) == (await client.events(run))[-1]["tree"][::-1]

    run = (await engine.run(task | {"nodes": [{"id": "read", "run": "cat people.csv; false"}]}, files))["id"]
    with pytest.raises(Refused, match="private files"):
        await client.audit_export(run, tmp_path / "other")
    assert not (tmp_path / "other").exists()
    await client.audit_export(run, tmp_path / "other", private=True)
    assert (await client.audit_verify(tmp_path / "other"))["status"] == "waiting"


async def test_an_output_made_from_private_files_is_exported_only_on_request(engine, tmp_path):
    node = {"id": "read", "run": "cat people.json > $REPLAN_OUTPUT", "outputs": {"name": "string"}}
    summary = await engine.run({"private": ["people.json"], "nodes": [node]}, {"people.json": '{"name": "Ann"}'})
    with pytest.raises(Refused, match="private files"):
        await engine.client.audit_export(summary["id"], tmp_path / "trail.jsonl")
