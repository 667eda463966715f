"""Looking over this machine for what a run needs. Nothing is left running, and only bubblewrap is downloaded."""

import asyncio
import os
import platform
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from replan.models import weights
from replan.models.prices import Prices
from replan.models.weights import gigabytes
from replan.plans.errors import ReplanError
from replan.plans.spec.fields import suggestion
from replan.runtime.masking import Mask, without_password
from replan.runtime.settings import PREFIX, Settings, is_setting, load_settings, variable_names
from replan.sandbox.sandbox import Sandbox
from replan.stack import checkup_servers
from replan.stack.findings import Diagnosis
from replan.stack.programs import Programs
from replan.stack.stack import Stack
from replan.storage.blobs import Blobs
from replan.workspace.trees import Trees

_MODEL_MEMORY = 6e9
_LEAST_DISK = 0.5e9
_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")
_ANOTHER_MODEL = "or name a hosted model in REPLAN_MODEL"


class _BlobsInMemory(Blobs):
    """For the few files of the sandbox's self-test, which must not need a database."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}

    async def missing(self, digests: Collection[str]) -> set[str]:
        return set(digests) - self._contents.keys()

    async def put(self, contents: Mapping[str, bytes]) -> None:
        self._contents |= contents

    async def get(self, digests: Collection[str]) -> dict[str, bytes]:
        return {digest: self._contents[digest] for digest in digests}


def _nearest(path: Path) -> Path:
    """The folder itself, or the one that it would be made in."""
    return next(each for each in (path, *path.parents) if os.path.exists(each))


def _settings(settings: Settings) -> Diagnosis:
    Stack(settings).tool_folders()
    for name in sorted(os.environ):
        is_unknown = name.startswith(PREFIX) and not is_setting(name)
        if is_unknown and (hint := suggestion(name, variable_names(), 0.88)):
            return Diagnosis("settings", "note", f"{name} is not a setting, and is ignored.", hint.strip())
    return Diagnosis("settings", "ok", "They are valid.")


def _home(settings: Settings) -> Diagnosis:
    Stack(settings).check_home()
    folder = _nearest(settings.home)
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        return Diagnosis("home", "broken", f"{settings.home} cannot be written.", "Name another folder in REPLAN_HOME.")
    free = shutil.disk_usage(folder).free
    found = f"{settings.home} has {gigabytes(free)} free."
    if free < _LEAST_DISK:
        return Diagnosis("home", "broken", found, "Free some disk, or name another folder in REPLAN_HOME.")
    return Diagnosis("home", "ok", found)


async def _sandbox(settings: Settings) -> Diagnosis:
    """The self-test that every worker makes as it starts. Its failure says how to allow user namespaces."""
    bwrap = Programs(settings.cache).bwrap
    with tempfile.TemporaryDirectory(prefix="replan-doctor-") as folder:
        trees, paths = Trees(_BlobsInMemory(), Path(folder, "content")), settings.sandbox_paths
        sandbox = Sandbox(trees, bwrap=bwrap, scratch=Path(folder, "scratch"), paths=paths, hide=settings.hidden)
        await sandbox.self_test()
        await sandbox.close()
    return Diagnosis("sandbox", "ok", "User namespaces work, and a command ran in isolation.")


def _programs(settings: Settings) -> Diagnosis:
    if missing := Stack(settings).missing_programs():
        found = f"Not downloaded yet: {', '.join(missing)}."
        return Diagnosis("programs", "note", found, "`replan up` fetches them from conda-forge.")
    if not shutil.which("git"):
        return Diagnosis("programs", "note", "There is no git.", "Install it for git workspaces and `apply --branch`.")
    return Diagnosis("programs", "ok", f"Installed in {settings.cache}.")


def _memory() -> Diagnosis:
    memory = psutil.virtual_memory()
    total = memory.total
    with suppress(OSError, ValueError):  # "max", where there is no limit
        total = min(total, int(_CONTAINER_MEMORY.read_text()))
    free = min(memory.available, total)
    found = (
        f"{gigabytes(free)} of {gigabytes(total)} is free, and the local model needs about {gigabytes(_MODEL_MEMORY)}."
    )
    if total < _MODEL_MEMORY:
        return Diagnosis("memory", "broken", found, f"Use a larger machine, {_ANOTHER_MODEL}.")
    if free < _MODEL_MEMORY:
        return Diagnosis("memory", "note", found, "Unless it is loaded already, close other programs.")
    return Diagnosis("memory", "ok", found)


def _disk(settings: Settings) -> Diagnosis:
    """The download and the prepared model may or may not share a disk."""
    from huggingface_hub.constants import HF_HUB_CACHE

    if weights.prepared(settings.cache).exists():
        return Diagnosis("disk", "ok", "The local model needs no more.")
    fetched = Path(HF_HUB_CACHE, "models--" + weights.REPOSITORY.replace("/", "--"), "blobs").glob("*")
    download = max(weights.DOWNLOAD_BYTES - sum(file.stat().st_size for file in fetched), 0)
    needs = [(_nearest(Path(HF_HUB_CACHE)), download), (_nearest(settings.cache), weights.PREPARED_BYTES)]
    for folder, _ in needs:
        needed = sum(size for other, size in needs if other.stat().st_dev == folder.stat().st_dev)
        if (free := shutil.disk_usage(folder).free) < needed:
            found = f"{folder} has {gigabytes(free)} free, and the local model needs {gigabytes(needed)} there."
            return Diagnosis("disk", "broken", found, f"Free some, move HF_HOME or REPLAN_CACHE, {_ANOTHER_MODEL}.")
    return Diagnosis(
        "disk", "ok", f"There is room for the local model's {gigabytes(download + weights.PREPARED_BYTES)}."
    )


async def _model(settings: Settings) -> Diagnosis:
    if settings.model == "none":
        return Diagnosis("model", "note", "There is none, so nothing is mended.", "REPLAN_MODEL names one.")
    if settings.has_local_model:
        if weights.prepared(settings.cache).exists():
            return Diagnosis("model", "ok", f"The local model, {weights.NAME}, is prepared.")
        found = f"The local model, {weights.NAME}, is fetched ({gigabytes(weights.DOWNLOAD_BYTES)}) when first needed."
        return Diagnosis("model", "note", found, f"`replan demo` does that now; {_ANOTHER_MODEL}.")
    from replan.models.hosted import HostedModel

    prices = Prices(settings)
    await (await HostedModel.connect(settings, prices)).close()  # this builds its client, and sends nothing
    where = f" at {without_password(settings.model_url)}" if settings.model_url else ""
    found = f"{settings.model}{where} is configured. It was not called, so its key is not tried."
    if prices.most(1, 1) is None:
        return Diagnosis(
            "model", "note", found, "Its price is unknown: set REPLAN_MODEL_PRICES for exact `usd` budgets."
        )
    return Diagnosis("model", "ok", found)


async def _attempt(name: str, look: Awaitable[Diagnosis]) -> Diagnosis:
    """Our errors say what to do, so one is a finding as it stands."""
    try:
        return await look
    except (ReplanError, OSError) as error:
        return Diagnosis(name, "broken", str(error))


async def _with_settings(settings: Settings) -> AsyncIterator[Diagnosis]:
    yield await _attempt("settings", asyncio.to_thread(_settings, settings))
    yield await _attempt("home", asyncio.to_thread(_home, settings))
    yield await _attempt("sandbox", _sandbox(settings))
    yield _programs(settings)
    yield await _attempt("postgres", checkup_servers.postgres(settings))
    temporal = await _attempt("temporal", checkup_servers.temporal(settings))
    yield temporal
    if temporal.status != "broken":
        yield await _attempt("workers", checkup_servers.workers(settings))
    yield await _attempt("model", _model(settings))
    if settings.has_local_model:
        yield _memory()
        yield await _attempt("disk", asyncio.to_thread(_disk, settings))


async def findings() -> AsyncIterator[Diagnosis]:
    """Each on one line, with no secret in it. A system or a Python that is not supported does not get this far."""
    yield Diagnosis("system", "ok", f"Linux {platform.release()} on {platform.machine()}.")
    yield Diagnosis("python", "ok", f"{platform.python_implementation()} {platform.python_version()}.")
    try:
        settings = load_settings()
    except ReplanError as error:
        yield Diagnosis("settings", "broken", " ".join(str(error).split()), "Mend that, and the rest can be checked.")
        return
    mask = Mask.of(settings)
    async for finding in _with_settings(settings):
        yield finding._replace(found=" ".join(mask.text(finding.found).split()))
