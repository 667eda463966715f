"""Measures what a large workspace costs at each step, on a temporary stack. The last line is JSON."""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa

from benchmarks import rig
from replan import Client

_CHANGED = 10
_FILES_A_FOLDER = 15
_SMALL_FILES, _SMALL_BYTES = 100, 2_000_000
_HIDDEN = {"sealed": ["held_out/"], "private": ["*.key"]}  # each names one file in a hundred


def make_workspace(folder, files, size, seed):
    """Random bytes, in log-normal sizes, in a random tree of folders. Gives the paths of the ordinary files."""
    dice, folders, ordinary = random.Random(seed), [folder / "src"], []
    for number in range(files // _FILES_A_FOLDER):
        folders.append(dice.choice(folders[: 1 + len(folders) // 4]) / f"package_{number}")
    for each in (*folders, folder / "held_out"):
        each.mkdir(parents=True)
    weights = [dice.lognormvariate(0, 2) for _ in range(files)]
    scale = size / sum(weights)
    for number, weight in enumerate(weights):
        if number % 100 == 0:
            path = folder / "held_out" / f"case_{number}.bin"
        elif number % 100 == 1:
            path = dice.choice(folders) / f"account_{number}.key"
        else:
            ordinary.append(path := dice.choice(folders) / f"module_{number}.bin")
        path.write_bytes(dice.randbytes(round(weight * scale)))
    return ordinary


def _commit_all(folder):
    git = ["git", "-C", folder, "-c", "user.name=Bench", "-c", "user.email=bench@localhost"]
    git += ["-c", "core.compression=0", "-c", "core.bigFileThreshold=1", "-c", "gc.auto=0"]  # straight into one pack
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-q", "-m", "The workspace"]):
        subprocess.run([*git, *words], check=True, env={"PATH": os.environ["PATH"]})


async def _seconds(work):
    began = time.monotonic()
    await work
    return round(time.monotonic() - began, 3)


def _task(folder, nodes, command, ensures=(), **keys):
    """A chain. `{n}` stands for a node's number."""
    steps = [
        {"id": f"n{n}", "run": command.format(n=n), "ensures": [{"run": check.format(n=n)} for check in ensures]}
        for n in range(nodes)
    ]
    return rig.chain(*steps, workspace=str(folder), repair=False, **keys)


async def _submit(settings, folder):
    """For a new process, as the command line has, so that its memory is the submission's alone."""
    async with await Client.connect(settings, worker=False) as client:
        await client.temporal()
        idle, began = rig.peak_megabytes(), time.monotonic()
        run = await client.submit(_task(folder, 1, "true"))
        seconds = round(time.monotonic() - began, 2)
        await client.cancel(run)
        return {"s": seconds, "client_idle_mb": idle, "client_peak_mb": rig.peak_megabytes()}


@asynccontextmanager
async def _metered(client, folder):
    """Settings that lead to Postgres through a relay, and the sizes of all that is sent that way."""
    sockets, port, user, name = (
        await client.store.database.rows(
            sa.text(
                "SELECT current_setting('unix_socket_directories'), current_setting('port'), user, current_database()"
            )
        )
    )[0]
    socket, sent = f".s.PGSQL.{port}", []

    async def pass_on(reader, writer, sizes):
        while data := await reader.read(1 << 20):
            sizes.append(len(data))
            writer.write(data)
            await writer.drain()
        writer.close()

    async def relay(requests, back):
        replies, onward = await asyncio.open_unix_connection(Path(sockets.strip('"'), socket))
        await asyncio.gather(pass_on(requests, onward, sent), pass_on(replies, back, []), return_exceptions=True)

    folder.mkdir()
    url = f"postgresql://{user}@/{name}?host={quote(str(folder))}&port={port}"
    async with await asyncio.start_unix_server(relay, folder / socket):
        yield client.store.settings.model_copy(update={"database_url": url}), sent


class Bench:
    def __init__(self, client, options):
        self.client, self.options, self.results = client, options, {}

    def note(self, name, figures):
        self.results[name] = figures
        print(name, figures, file=sys.stderr)

    async def run(self, task):
        """The run's id, and the times of its submission's end and then of each node's."""
        run = await self.client.submit(task)
        submitted = time.time()
        summary = rig.accepted(await self.client.run(task, id=run))
        return run, [submitted, *(node["ended_at"] for node in summary["nodes"] if node["id"] != "accept")]

    async def first_node(self, folder):
        _, (submitted, ended) = await self.run(_task(folder, 1, "true"))
        return round(max(ended - submitted, 0), 2)

    def change(self, paths):
        for path in paths[:_CHANGED]:
            with path.open("ab") as file:
                file.write(b"changed\n")
        return sum(path.stat().st_size for path in paths[:_CHANGED])

    async def submissions(self, folder, paths):
        self.note("first_submission", await rig.apart(_submit, self.client.store.settings, folder))
        changed = self.change(paths)
        async with _metered(self.client, folder.with_name("relay")) as (settings, sent):
            figures = await rig.apart(_submit, settings, folder)
        self.note("second_submission", figures | {"changed_bytes": changed, "bytes_to_postgres": sum(sent)})

    async def nodes(self, folder):
        """Milliseconds a node, from the end of the first."""
        nodes, write, figures = self.options.nodes + 1, "echo {n} > out_{n}", {}
        tasks = {
            "no_op": _task(folder, nodes, "true"),
            "write": _task(folder, nodes, write),
            "no_op_hidden": _task(folder, nodes, "true", **_HIDDEN),
            "write_hidden": _task(folder, nodes, write, **_HIDDEN),
            "write_checked": _task(folder, nodes, write, ["test -s out_{n}"]),
            "write_hidden_checked": _task(folder, nodes, write, ["test -s out_{n}"], **_HIDDEN),
        }
        for name, task in tasks.items():
            _, ends = await self.run(task)
            figures[name] = _pace(ends[1:])
        return figures

    async def chain(self, folder):
        _, ends = await self.run(_task(folder, self.options.chain + 1, "echo {n} > out_{n}"))
        tenth = self.options.chain // 10 + 1
        first, last = _pace(ends[1 : 1 + tenth]), _pace(ends[-tenth:])
        return {"nodes": self.options.chain, "first_tenth_ms": first, "last_tenth_ms": last}

    async def delivery(self, folder, paths):
        """Seconds to hand over a change to some files."""
        await asyncio.to_thread(_commit_all, folder)
        command = "; ".join(f"echo more >> {path.relative_to(folder)}" for path in paths[:_CHANGED])
        run, _ = await self.run(_task(folder, 1, command))
        copy = folder.with_name(f"{folder.name}-export")
        figures = {
            "diff": await _seconds(self.client.diff(run)),
            "apply_branch": await _seconds(self.client.commit(run, "result")),
            "apply": await _seconds(self.client.apply(run)),
            "export": await _seconds(self.client.export(run, copy)),
        }
        for path in paths[: 2 * _CHANGED]:
            data = path.read_bytes()
            changed = data.endswith(b"more\n") == (path in paths[:_CHANGED])
            if not changed or data != (copy / path.relative_to(folder)).read_bytes():
                raise RuntimeError(f"{path} was not applied or exported as the run left it.")
        return figures


def _pace(ends):
    return round((ends[-1] - ends[0]) / (len(ends) - 1) * 1000, 1)


async def measure(options):
    with rig.servers() as servers:
        settings, small, large = servers.settings(), servers.folder / "small", servers.folder / "large"
        paths = {
            small: make_workspace(small, _SMALL_FILES, _SMALL_BYTES, options.seed + 1),
            large: make_workspace(large, options.files, options.megabytes * 10**6, options.seed),
        }
        os.sync()  # or the first figure would pay for writing them out
        await asyncio.sleep(2)  # a file newer than this is always read again
        async with await Client.connect(settings, worker=False) as client:
            bench = Bench(client, options)
            bench.note("workspace", {"files": options.files, "megabytes": options.megabytes})
            await bench.submissions(large, paths[large])
            worker = await servers.worker(settings, servers.folder / "worker").ready()
            cold = await bench.first_node(large)
            bench.change(paths[large])
            bench.note("first_node_s", {"cold_worker": cold, "after_a_change": await bench.first_node(large)})
            os.sync()
            for folder in paths:
                bench.note(f"{folder.name}_ms_a_node", await bench.nodes(folder))
            bench.note("chain", await bench.chain(large))
            for folder in paths:
                bench.note(f"{folder.name}_delivery_s", await bench.delivery(folder, paths[folder]))
            bench.note("worker_peak_mb", rig.peak_megabytes(worker.process.pid))
            return bench.results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--files", type=int, default=50_000, help="files in the large workspace")
    parser.add_argument("--megabytes", type=int, default=1000, help="its size; about seven times that is written")
    parser.add_argument("--nodes", type=int, default=50, help="nodes timed for each kind of node")
    parser.add_argument("--chain", type=int, default=1000, help="nodes in the long chain of writers")
    parser.add_argument("--seed", type=int, default=0, help="for the workspaces")
    options = parser.parse_args()
    for name, least in {"files": _SMALL_FILES, "megabytes": 1, "nodes": 1, "chain": 10}.items():
        if getattr(options, name) < least:
            parser.error(f"--{name} must be at least {least}")
    print(json.dumps(asyncio.run(measure(options))))


if __name__ == "__main__":
    main()
