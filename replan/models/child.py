"""The local model's process: `python -m replan.models.child prepare|serve CACHE PARENT_PID`.

It reads requests and writes messages as JSON lines. An empty line abandons the request in progress.
"""

import ctypes
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import msgspec
from filelock import FileLock

from replan.models.calls import Request
from replan.models.decoding import AS_IS, complete
from replan.models.weights import (
    DOWNLOAD_BYTES,
    NAME,
    PREPARED_BYTES,
    QUANTISATION,
    REPOSITORY,
    Answer,
    Failed,
    LoadingStatus,
    gigabytes,
    prepared,
)
from replan.plans.errors import Fault

Say = Callable[[LoadingStatus | Answer | Failed], None]
_PR_SET_PDEATHSIG = 1
_NICENESS = 5
_OTHERWISE = "or set REPLAN_MODEL to use another model"


def main() -> None:
    job, cache, parent = sys.argv[1:]
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != int(parent):  # it died before the line above
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the worker, which then stops this process
    os.nice(_NICENESS)  # so that the worker's heartbeats go out on time
    os.environ.setdefault("CANDLE_BARRIER_POOL_SPIN_LIMIT", "0")  # spinning gains nothing, and loses on busy cores
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the libraries log to stdout

    def say(message: LoadingStatus | Answer | Failed) -> None:
        pipe.write(msgspec.json.encode(message) + b"\n")
        pipe.flush()

    try:
        (_prepare if job == "prepare" else _serve)(prepared(Path(cache)), say)
    except Fault as fault:
        say(Failed(str(fault), fault.curable))
    except Exception as error:
        say(Failed(f"The local model failed: {error!r}. Mend that, {_OTHERWISE}.", curable=False))


def _prepare(folder: Path, say: Say) -> None:
    say(LoadingStatus(f"Waiting for another process to download and prepare {NAME} ({gigabytes(DOWNLOAD_BYTES)})"))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            _quantise(_download(say), folder, say)
    say(LoadingStatus(f"Prepared {NAME}", done=True))


def _download(say: Say) -> str:
    import httpx2
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
    from tqdm.auto import tqdm

    text = f"Downloading the local model {REPOSITORY} ({gigabytes(DOWNLOAD_BYTES)}, once)"
    say(LoadingStatus(text, 0.0))

    class Bar(tqdm):  # type: ignore[type-arg]
        """The library keeps several bars. Those in bytes count the same download, so the furthest is shown."""

        furthest = 0.0

        def display(self, *args: Any, **options: Any) -> None:
            if self.unit == "B" and self.n > Bar.furthest:
                Bar.furthest = self.n
                say(LoadingStatus(text, min(self.n / DOWNLOAD_BYTES, 1.0)))

    try:
        return snapshot_download(REPOSITORY, allow_patterns=["*.json", "*.jinja", "*.safetensors"], tqdm_class=Bar)
    except (HfHubHTTPError, LocalEntryNotFoundError, httpx2.HTTPError) as error:
        raise Fault(f"Could not download {REPOSITORY}: {error} Check the network, {_OTHERWISE}.") from error


def _quantise(source: str, folder: Path, say: Say) -> None:
    from mistralrs import Runner, Which

    staging = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)  # left by a process that was killed
    staging.mkdir()
    if shutil.disk_usage(staging).free < PREPARED_BYTES:
        raise Fault(f"The local model needs {gigabytes(PREPARED_BYTES)} free in {folder.parent}.", curable=False)
    say(LoadingStatus(f"Quantising {NAME} to {gigabytes(PREPARED_BYTES)} (once, about 100 s on two cores)"))
    which: Any = Which.Plain(source, write_uqff=str(staging / "model.uqff"))
    Runner(which, in_situ_quant=QUANTISATION, token_source="none")
    for path in staging.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
    staging.rename(folder)


def _serve(folder: Path, say: Say) -> None:
    say(LoadingStatus(f"Loading the local model {NAME} ({gigabytes(PREPARED_BYTES)})"))
    from mistralrs import Runner, Which

    shards = sorted(path.name for path in folder.glob("*.uqff"))
    try:
        which: Any = Which.Plain(str(folder), from_uqff=shards)
        with tempfile.NamedTemporaryFile("w", suffix=".jinja") as template:
            print(AS_IS, end="", file=template, flush=True)
            runner = Runner(which, token_source="none", max_seqs=1, prefix_cache_n=4, chat_template=template.name)
    except ValueError as error:
        cure = f"Delete {folder} to have it prepared again"
        raise Fault(f"The local model could not be loaded: {error}. {cure}.", curable=False) from error
    say(LoadingStatus(f"Loaded {NAME}", done=True))
    lines: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(lines,), daemon=True).start()
    for line in iter(lines.get, b""):
        if line.strip():
            say(Answer(complete(runner, msgspec.json.decode(line, type=Request), lambda: not lines.empty())))


def _listen(lines: SimpleQueue[bytes]) -> None:
    with open(0, "rb", closefd=False) as requests:  # Python aborts if it exits while a thread reads `sys.stdin`
        for line in requests:
            lines.put(line)
    lines.put(b"")


if __name__ == "__main__":
    main()
