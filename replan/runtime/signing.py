"""The keys that sign trails, and the two things that they sign: a head, and an in-toto statement of a result."""

import hashlib
import os
import re
import tempfile
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import rfc8785
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from replan.plans.errors import Refused
from replan.plans.state.records import Json, SignedHead
from replan.runtime.settings import Settings

Keys = Mapping[str, Ed25519PublicKey]
"""By their ids."""

HEAD = "replan.head/1"
IN_TOTO = "application/vnd.in-toto+json"
_PUBLIC = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----")
_UNREADABLE = (OSError, ValueError, TypeError, UnsupportedAlgorithm)


def key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:32]


def _own_path(settings: Settings) -> Path:
    return settings.signing_key or settings.home / "signing.key"


def _read_private(path: Path) -> Ed25519PrivateKey:
    how = "`openssl genpkey -algorithm ed25519` makes one for REPLAN_SIGNING_KEY."
    try:
        key = pem.load_pem_private_key(path.read_bytes(), None)
    except _UNREADABLE as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not an unencrypted private key in PEM"
        raise Refused(f"The signing key {path} cannot be read: {cause}. {how}") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise Refused(f"The signing key {path} is not an Ed25519 key. {how}")
    return key


def signing_key(settings: Settings) -> Ed25519PrivateKey:
    """The one in the home is made on first need. One that a setting names never is, so that a typo shows."""
    path = _own_path(settings)
    if settings.signing_key is None and not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        new = Ed25519PrivateKey.generate().private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
        with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft, suppress(FileExistsError):
            draft.write(new)
            os.fsync(draft.fileno())
            os.link(draft.name, path)  # of two workers that start at once, the first one's key stays
    return _read_private(path)


def public_pem(settings: Settings) -> str:
    # Beside a cluster, a key made here would be one that no worker has.
    key = _read_private(_own_path(settings)) if settings.database_url else signing_key(settings)
    return key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo).decode()


def _read_public(path: Path) -> list[Ed25519PublicKey]:
    try:
        keys = [pem.load_pem_public_key(block) for block in _PUBLIC.findall(path.read_bytes())]
    except _UNREADABLE as error:
        cause = error.strerror if isinstance(error, OSError) else "its PEM is damaged"
        raise Refused(f"The public key {path} cannot be read: {cause}. `replan audit key` prints one.") from None
    if found := [key for key in keys if isinstance(key, Ed25519PublicKey)]:
        return found
    raise Refused(f"{path} holds no Ed25519 public key. `replan audit key` prints one.")


def trusted_keys(settings: Settings, files: Sequence[Path] = ()) -> Keys:
    """Those in `files` and no other; or else the ones that the settings name, and this machine's own."""
    keys = [key for path in files or settings.trusted_keys for key in _read_public(Path(path))]
    if not files and (settings.signing_key or _own_path(settings).exists()):
        keys.append(_read_private(_own_path(settings)).public_key())
    return {key_id(key): key for key in keys}


def _dsse(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(IN_TOTO), IN_TOTO.encode(), len(payload), payload)


def statement(head: Json, task: str, workspace: Sequence[str], result: Sequence[str]) -> Json:
    """Each tree is given as its address and its digest."""

    def described(name: str, tree: Sequence[str]) -> Json:
        return {"name": name, "digest": {"sha256": tree[0], "replanTree": tree[1]}}

    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [described("result", result)],
        "predicateType": "urn:replan:run:v1",
        "predicate": {
            "run": head["run"],
            "status": head["status"],
            "task": {"sha256": task},
            "workspace": described("submitted", workspace),
            "trail": {"events": head["seq"], "head": head["hash"]},
        },
    }


def sign(key: Ed25519PrivateKey, head: Json, attested: Json | None = None) -> SignedHead:
    id, envelope = key_id(key.public_key()), None
    if attested:
        payload = rfc8785.dumps(attested)
        signatures = [{"keyid": id, "sig": b64encode(key.sign(_dsse(payload))).decode()}]
        envelope = {"payloadType": IN_TOTO, "payload": b64encode(payload).decode(), "signatures": signatures}
    return SignedHead(head, id, b64encode(key.sign(rfc8785.dumps(head))).decode(), envelope)


def is_genuine(signed: SignedHead, keys: Keys) -> bool:
    try:
        keys[signed.key].verify(b64decode(signed.signature, validate=True), rfc8785.dumps(signed.head))
    except (KeyError, ValueError, InvalidSignature):
        return False
    return signed.head.get("type") == HEAD


def attested(signed: SignedHead, keys: Keys) -> Json | None:
    """The statement in a head's envelope, if the head's own key signed it."""
    envelope = signed.envelope or {}
    try:
        payload, [signature] = b64decode(envelope["payload"], validate=True), envelope["signatures"]
        keys[signed.key].verify(b64decode(signature["sig"], validate=True), _dsse(payload))
        return msgspec.json.decode(payload, type=Json) if envelope["payloadType"] == IN_TOTO else None
    except (KeyError, TypeError, ValueError, InvalidSignature):
        return None
