import asyncio
import json
import re
import socket
import subprocess
import sys

import pytest

from replan.activities.model_steps import amounts
from replan.models.gateway import Gateway, Request, Unbilled
from replan.models.prompts import request_for
from replan.plans.errors import Fault
from replan.plans.spec.task import Allow
from replan.runtime.settings import Settings
from tests.models.briefs import brief
from tests.scripted import Confident, CutOff, HangUp, Held, HttpError, NoUsage, ScriptedModel

KEY = "sk-test-0123456789"
HELLO = Request("Be brief.", "Hello", None, 100)


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
async def connect(model):
    gateways = []

    def connect(**settings):
        gateways.append(Gateway(Settings(**{"model": "scripted", "model_url": model.url} | settings)))
        return gateways[-1]

    yield connect
    for gateway in gateways:
        await gateway.close()


async def fault_of(gateway, request=HELLO):
    with pytest.raises(Fault) as raised:
        await gateway.ask(request)
    return raised.value


async def test_usage_is_what_the_server_billed_and_within_the_bound(model, connect):
    gateway = connect(model_prices="2,10")
    request = request_for(brief(), files=[], excerpts={}, max_tokens=100)
    model.script("x" * 300)
    reply, most = await gateway.ask(request), gateway.most(request)
    assert (reply.text, reply.cut_off) == ("x" * 300, False)
    assert reply.usage.input_tokens + reply.usage.output_tokens == model.tokens
    assert reply.usage.usd == pytest.approx((reply.usage.input_tokens * 2 + reply.usage.output_tokens * 10) / 1e6)
    assert most.usd > reply.usage.usd
    assert most.input_tokens > len(model.prompts[0].encode())
    assert model.requests[0]["max_tokens"] == most.output_tokens == 100


async def test_log_probabilities_are_asked_for_only_when_wanted_and_may_be_missing(model, connect):
    gateway, wanted = connect(), Request("", "Hello", None, 100, logprobs=True)
    model.script(Confident("hello there", -0.25), Confident("hello there", -0.25), "hello there")
    assert [(await gateway.ask(request)).logprob for request in (wanted, HELLO, wanted)] == [-0.25, None, None]
    assert "logprobs" not in model.requests[1] and not any("n" in request for request in model.requests)


async def test_thinking_reaches_a_model_of_unknown_name_and_is_reserved_for(model, connect):
    gateway, request = connect(), Request("", "Hello", None, 100, thinking=4000)
    await gateway.ask(request)
    assert model.requests[0]["reasoning_effort"] == "medium"
    assert model.requests[0]["max_tokens"] == gateway.most(request).output_tokens == 4100


async def test_a_server_is_told_an_opening_in_words(model, connect):
    model.script("anything")
    reply = await connect().ask(Request("", "Hello", None, 100, opening="def ", in_words="Begin with def."))
    assert model.requests[0]["messages"][-1] == {"role": "user", "content": "Hello\nBegin with def."}
    assert reply.text == "anything"


async def test_a_server_that_omits_usage_is_charged_the_bound(model, connect):
    gateway = connect(model_prices="2,10")
    model.script(NoUsage("hi"))
    assert (await gateway.ask(HELLO)).usage == gateway.most(HELLO)


async def test_an_unknown_price_is_none_and_not_zero(connect):
    gateway = connect(model="gpt-4o")
    assert gateway.most(HELLO).usd is None
    assert (await gateway.ask(HELLO)).usage.usd is None
    assert connect(model="openai:gpt-4o", model_url=None).most(HELLO).usd > 0


@pytest.mark.parametrize("text", ["", '{"reason": "Th'])
async def test_an_empty_or_cut_off_reply_is_a_reply(model, connect, text):
    model.script(CutOff(text), "")
    gateway = connect()
    replies = [await gateway.ask(HELLO), await gateway.ask(HELLO)]
    assert [(reply.text, reply.cut_off) for reply in replies] == [(text, True), ("", False)]


async def test_nul_and_lone_surrogates_are_spelled_out(model, connect):
    model.script("a\x00b\ud800")
    assert (await connect().ask(Request("s", "\udc80", None, 10))).text == r"a\x00b\ud800"
    assert model.prompts == ["s\n\\udc80"]


async def test_the_schema_is_native_unless_strict_modes_cannot_express_it(model, connect):
    gateway = connect()
    for allow in (Allow(), Allow(tools=["fetch"])):
        await gateway.ask(request_for(brief(allow=allow), files=[], excerpts={}, max_tokens=10))
    native = model.requests[0]["response_format"]["json_schema"]
    assert native["strict"] and native["schema"]["required"] == ["reason", "in_order", "nodes", "give_up"]
    assert "json_schema" not in model.requests[1].get("response_format", {})
    assert '"enum": ["fetch"]' in model.prompts[1]


@pytest.mark.parametrize(
    ("error", "curable", "retry_after", "words"),
    [
        (HttpError(429, headers={"Retry-After": "7"}), True, 7, "rate-limited"),
        (HttpError(429), True, None, "rate-limited"),
        (HttpError(503), True, None, "unavailable"),
        (HttpError(429, code="insufficient_quota"), False, None, "no quota"),
        (HttpError(402), False, None, "no quota"),
        (HttpError(401), False, None, "refused the key"),
        (HttpError(404), False, None, "not found"),
        (HttpError(400, "Too long"), False, None, "Too long"),
    ],
)
async def test_an_error_status_is_unbilled_and_not_tried_again(model, connect, error, curable, retry_after, words):
    model.script(error)
    fault = await fault_of(connect())
    assert (type(fault), fault.curable, fault.retry_after) == (Unbilled, curable, retry_after)
    assert words in str(fault)
    assert len(model.requests) == 1


async def test_no_connection_is_unbilled(connect):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        fault = await fault_of(connect(model_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1"))
    assert (type(fault), fault.curable) == (Unbilled, True)


@pytest.mark.parametrize("reply", [Held("late"), HangUp(), HttpError(200)])
async def test_a_call_that_arrived_and_got_no_answer_may_have_been_billed(model, connect, reply):
    model.script(reply)
    fault = await fault_of(connect(model_timeout=0.5))
    assert (type(fault), fault.curable, len(model.requests)) == (Fault, True, 1)


@pytest.mark.parametrize("name", ["none", "gpt-4o", "test", "nowhere:model", "groq:llama"])
async def test_a_model_that_cannot_be_used_is_not_curable(connect, monkeypatch, name):
    monkeypatch.delenv("GROQ_API_KEY", raising=False)
    fault = await fault_of(connect(model=name, model_url=None))
    assert (type(fault), fault.curable) == (Unbilled, False)
    assert "REPLAN_MODEL" in str(fault)


async def test_secrets_are_masked_in_prompts_replies_and_errors(model, connect):
    gateway = connect(model_key=KEY, secrets={"TOKEN": "hunter2hunter2"})
    model.script(f"{KEY} hunter2hunter2", HttpError(401, f"Incorrect key {KEY}"))
    reply = await gateway.ask(Request(KEY, "hunter2hunter2", None, 10))
    assert (model.prompts, reply.text) == (["***\n***"], "*** ***")
    fault = await fault_of(gateway)
    assert "Incorrect key ***" in str(fault)
    assert fault.__cause__ is None
    assert model.headers[0]["authorization"] == f"Bearer {KEY}"


async def test_openai_variables_never_reach_another_server(model, connect, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}")
    await connect().ask(HELLO)
    assert KEY not in json.dumps(model.headers)


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("openai:gpt-4o", "OPENAI_BASE_URL"),
        ("anthropic:claude-sonnet-5-5", "ANTHROPIC_BASE_URL"),
        ("google:gemini-3.5-flash-lite", "GOOGLE_GEMINI_BASE_URL"),
    ],
)
async def test_a_provider_gets_the_key_and_the_schema_once(model, connect, monkeypatch, name, variable):
    monkeypatch.setenv(variable, model.url)
    seen = []
    model.respond = lambda body, headers: seen.append((body, headers)) or (503, {}, {"error": {"message": "Busy"}})
    request = request_for(brief(can_probe=True), files=[], excerpts={}, max_tokens=10)
    fault = await fault_of(connect(model=name, model_url=None, model_key=KEY), request)
    assert (type(fault), fault.curable) == (Unbilled, True)
    [(body, headers)] = seen
    assert KEY in json.dumps(headers)
    assert '"required": ["reason", "in_order", "nodes", "probe", "give_up"]' in json.dumps(body)


@pytest.mark.parametrize(
    ("name", "variable", "setting"),
    [
        ("openai:gpt-5", "OPENAI_BASE_URL", r'effort": "low"'),
        ("anthropic:claude-sonnet-4-5", "ANTHROPIC_BASE_URL", r'"budget_tokens": 2000'),
        ("anthropic:claude-opus-4-7", "ANTHROPIC_BASE_URL", r'"type": "adaptive"'),
        ("google:gemini-2.5-flash", "GOOGLE_GEMINI_BASE_URL", r'"thinking_?[bB]udget": 2000'),
    ],
)
@pytest.mark.filterwarnings("ignore:Model .* is deprecated")  # older models are those that take a budget
async def test_a_provider_gets_thinking_in_its_own_setting(model, connect, monkeypatch, name, variable, setting):
    monkeypatch.setenv(variable, model.url)
    seen = []
    model.respond = lambda body, headers: seen.append(body) or (503, {}, {"error": {"message": "Busy"}})
    await fault_of(connect(model=name, model_url=None, model_key=KEY), Request("Hi.", "Hi", None, 100, thinking=2000))
    assert re.search(setting, json.dumps(seen)) and ": 2100" in json.dumps(seen)


async def test_calls_run_side_by_side(model, connect):
    held = Held("slow")
    model.script(held, "quick")
    gateway = connect()
    slow = asyncio.create_task(gateway.ask(HELLO))
    await asyncio.to_thread(held.arrived.wait, 30)
    assert (await gateway.ask(HELLO)).text == "quick"
    held.release.set()
    assert (await slow).text == "slow"


def test_building_a_gateway_imports_no_slow_library():
    code = "import sys, replan.models.gateway as g; g.Gateway(g.Settings()); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic_ai", "openai", "mistralrs", "huggingface_hub", "genai_prices"} & set(modules)


async def test_a_providers_model_with_no_known_price_still_draws_on_the_dollar_budget(connect):
    most = connect(model="openai:not-in-the-table", model_url=None).most(HELLO)
    assert most.usd is None and amounts(most)["usd"] >= HELLO.max_tokens * 75 / 1e6
    assert amounts(connect().most(HELLO))["usd"] == 0  # a server of one's own
