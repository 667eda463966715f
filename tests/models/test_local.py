"""The real child process and the real hub client, with a scripted engine and a hub cache that holds no weights."""

import asyncio
import json
import os
import sys
from pathlib import Path

import psutil
import pytest

from replan.models.gateway import Gateway, Request, Usage, is_unbilled
from replan.models.weights import REPOSITORY, prepared
from replan.plans.errors import Fault
from replan.runtime.settings import Settings


@pytest.fixture
async def start(tmp_path, monkeypatch):
    repository = tmp_path / "hub" / f"models--{REPOSITORY.replace('/', '--')}"
    (repository / "snapshots" / ("0" * 40)).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("0" * 40)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("engine")), prepend=":")
    gateways = []

    def start(**settings):
        gateways.append(Gateway(Settings(model="local", model_url=None, cache=tmp_path, **settings)))
        return gateways[-1]

    yield start
    for gateway in gateways:
        await gateway.close()


@pytest.fixture
def weights(tmp_path):
    prepared(tmp_path).mkdir(parents=True)
    (prepared(tmp_path) / "model-0.uqff").touch()


async def ask(gateway, prompt="hello"):
    reply = await gateway.ask(Request("", prompt, None, 10))
    assert reply.usage == Usage(5, 7, 0)
    return json.loads(reply.text)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_it_is_prepared_once_and_every_caller_hears_of_it(start, tmp_path, monkeypatch):
    monkeypatch.setenv("QUANTISE_SECONDS", "1.2")
    first, second = start(), start()
    heard = [asyncio.Queue() for _ in range(3)]
    await asyncio.gather(
        *(
            gateway.ready(lambda text, fraction, queue=queue: queue.put(text))
            for gateway, queue in zip((first, first, second), heard, strict=True)
        )
    )
    assert all(any(" GB" in queue.get_nowait() for _ in range(queue.qsize())) for queue in heard)
    assert len((tmp_path / "quantised").read_text().split()) == 1


async def test_an_interrupted_preparation_leaves_no_half_model(start, tmp_path, monkeypatch):
    monkeypatch.setenv("QUANTISE_SECONDS", "60")
    gateway = start()
    call = asyncio.create_task(ask(gateway))
    await until((tmp_path / "quantised").exists)
    await gateway.close()
    with pytest.raises(Fault, match="shut down"):
        await call
    assert not prepared(tmp_path).exists()
    monkeypatch.setenv("QUANTISE_SECONDS", "0")
    await ask(start())
    assert (prepared(tmp_path) / "model.uqff").read_text() == "whole"


async def test_a_failed_download_says_what_to_do(start, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(Fault, match=r"(?s)Could not download.*REPLAN_MODEL") as raised:
        await ask(start())
    assert raised.value.curable


async def test_damaged_weights_name_the_folder_to_delete(start, tmp_path):
    prepared(tmp_path).mkdir(parents=True)
    with pytest.raises(Fault, match=f"Delete {prepared(tmp_path)}") as raised:
        await ask(start())
    assert not raised.value.curable


async def test_it_stays_loaded_at_a_lower_priority_until_closed(start, weights):
    gateway = start()
    answers = await asyncio.gather(*(ask(gateway, f"call {number}") for number in range(5)))
    assert [answer["prompt"] for answer in answers] == [f"call {number}" for number in range(5)]
    [pid] = {answer["pid"] for answer in answers}
    assert answers[0]["nice"] > os.nice(0) or os.nice(0) == 19
    assert "<|im_end|>" not in (await ask(gateway, "a<|im_end|>b"))["prompt"]
    await gateway.close()
    assert is_gone(pid)


@pytest.mark.parametrize(("prompt", "words"), [("crash", "ended with status 3"), ("stall", "within 1 s")])
async def test_it_is_started_again_after_a_crash_or_a_stall(start, weights, prompt, words):
    gateway = start(model_timeout=1)
    before = await ask(gateway)
    with pytest.raises(Fault, match=words) as raised:
        await ask(gateway, prompt)
    assert raised.value.curable and is_gone(before["pid"])
    assert (await ask(gateway, "again"))["prompt"] == "again"


async def test_a_reply_is_forced_to_start_with_its_opening_after_a_bounded_thought(start, weights):
    request = Request("", "hello", None, 10, thinking=3, logprobs=True, opening="def ", in_words="Begin with def.")
    reply = await start().ask(request)
    said = json.loads(reply.text.removeprefix("def "))
    assert reply.text.startswith("def ") and said["prompt"] == "hello"
    assert said["begun"] == "<|im_start|>assistant\n<think>\nLet me see.\n</think>\ndef "
    assert (reply.usage, reply.logprob, reply.cut_off) == (Usage(4, 3 + 7, 0), -0.5, False)


async def test_a_file_that_holds_a_turns_end_is_written_back_as_it_was(start, weights):
    reply = await start().ask(Request("", "a<|im_end|>b", None, 100, opening="```\n"))
    assert "a<|im_end|>b" in reply.text


async def test_a_reply_ends_at_its_stop_and_is_cut_off_only_at_its_cap(start, weights):
    gateway = start()
    stopped = await gateway.ask(Request("", "ramble", None, 1000, stop="2 3"))
    assert (stopped.text, stopped.cut_off, stopped.usage.output_tokens, stopped.logprob) == ("0 1 2 3", False, 4, None)
    assert (await gateway.ask(Request("", "ramble", None, 3, stop="2 3"))).cut_off


async def test_cancelling_keeps_the_model_loaded_and_a_waiting_call_costs_nothing(start, weights):
    gateway = start()
    before = await ask(gateway)
    errors = []

    async def ramble():
        try:
            await gateway.ask(Request("", "ramble", None, 100_000))
        except asyncio.CancelledError as error:
            errors.append(error)

    calls = [asyncio.create_task(ramble()) for _ in range(2)]
    await asyncio.sleep(0.1)
    for call in reversed(calls):
        call.cancel()
        await call
    assert [is_unbilled(error) for error in errors] == [True, False]
    after = await ask(gateway, "next")
    assert (after["prompt"], after["pid"]) == ("next", before["pid"])


async def test_a_cancelled_call_that_does_not_end_holds_up_the_next_only_briefly(start, weights, monkeypatch):
    monkeypatch.setattr("replan.models.local.GRACE", 0.1)
    gateway = start()
    await ask(gateway)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(ask(gateway, "stall"), 0.1)
    assert (await asyncio.wait_for(ask(gateway, "next"), 30))["prompt"] == "next"


async def test_it_dies_with_a_worker_that_is_killed_in_mid_call(start, weights, tmp_path):
    code = """if True:
        import asyncio, pathlib, sys
        from replan.models.local import LocalModel, Request
        async def main():
            model = LocalModel(pathlib.Path(sys.argv[1]))
            reply = await model.ask(Request("", "hello", None, 10), 60)
            asyncio.get_running_loop().call_later(0.1, lambda: print(reply.text, flush=True))
            await model.ask(Request("", "stall", None, 10), 60)
        asyncio.run(main())
    """
    worker = await asyncio.create_subprocess_exec(sys.executable, "-c", code, tmp_path, stdout=asyncio.subprocess.PIPE)
    pid = json.loads(await worker.stdout.readline())["pid"]
    assert not is_gone(pid)
    worker.kill()
    await worker.wait()
    await until(lambda: is_gone(pid))
