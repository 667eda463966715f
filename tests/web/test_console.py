"""The console in real Chromium."""

import asyncio
import os
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from tests.harness import bridge
from tests.web.browsing import CHROMIUM, chromium, logged_in

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="chromium is missing from PATH")
expect.set_options(timeout=60_000)

BROKEN = """
nodes:
  - {id: fetch, run: echo a > a}
  - {id: build, needs: fetch, run: 'echo no compiler; exit 3', repair: false}
  - {id: pack, needs: build, run: cat a b > c}
"""
HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)<\\/script>"


@asynccontextmanager
async def browsing(console):
    """Gives a function that opens a page. No page may ask another origin for anything, break its policy or throw."""
    faults = []

    async def visit(path, token=None):
        page = await logged_in(browser, console.url, token or console.tokens["operator"])
        page.on("request", lambda request: request.url.startswith(f"{console.url}/") or faults.append(request.url))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        assert (await page.goto(path)).ok
        return page

    async with chromium() as browser:
        yield visit
    assert not faults


def node(page, id):
    return page.locator(f'.node[data-node="{id}"]')


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def test_an_operator_resolves_an_escalation_and_the_graph_turns_verified_with_no_reload(engine, console):
    async with browsing(console) as visit:
        page = await visit("/")
        await expect(page.get_by_text("Nothing needs you")).to_be_visible()
        run = await engine.submit(BROKEN)
        await expect(page.locator(".escalation .output")).to_have_text("no compiler")
        await page.get_by_role("link", name="A test").click()
        await expect(node(page, "build")).to_contain_text("failed")
        await expect(page.locator("#unsettled")).to_contain_text("Held back by build.")
        await page.evaluate("window.neverReloaded = true")

        await page.get_by_label("Change the action").check()
        await page.locator("[name=argument-action]").fill("echo b > b\necho built")
        await expect(page.locator(".preview dd")).to_have_text(["build", "pack, accept", "1 verified node"])
        await page.locator(".escalation").get_by_label("Why").fill("It needs no compiler")
        await button(page, "Send the answer").click()

        await expect(page.locator(".node[data-state=verified]")).to_have_count(4)
        await expect(page.locator("#status")).to_contain_text("accepted")
        await expect(page.locator(".escalation")).to_have_count(0)
        tops = [(await node(page, id).bounding_box())["y"] for id in ("fetch", "build", "pack", "accept")]
        assert tops == sorted(set(tops))
        await node(page, "pack").press("Enter")
        await expect(page.locator(".panel .diff .add")).to_have_text(["+a", "+b"])
        await page.keyboard.press("Escape")
        await expect(node(page, "pack")).to_be_focused()
        assert await page.evaluate("window.neverReloaded")
    (closed,) = [event for event in await engine.client.events(run) if event["kind"] == "escalation.closed"]
    assert (closed["by"], closed["why"]) == ("operator", "It needs no compiler")
    assert closed["argument"] == {"run": "echo b > b\necho built"}


async def test_of_two_operators_who_answer_at_once_one_is_told_that_they_were_second(engine, console):
    run = (await engine.run("nodes: [{id: ask, approve: 'Go?'}]"))["id"]
    async with browsing(console) as visit:
        pages = [await visit("/"), await visit("/", await engine.client.add_token("night-shift", "operator"))]
        for page in pages:
            await page.get_by_label("Approve").check()
            await page.get_by_label("Why").fill("Looks right")
        await asyncio.gather(*(button(page, "Send the answer").click() for page in pages))
        told = [await page.locator(".toast, .answer .problem").inner_text() for page in pages]
        (second,) = [place for place, text in enumerate(told) if text.startswith("You were second.")]
        winner = ("night-shift", "operator")[second]
        assert f"approve by {winner}" in told[second]
        assert told[1 - second].startswith("Answered: approve.")
        await expect(pages[second].get_by_text("This was closed while you were answering.")).to_be_visible()
        await expect(pages[second].get_by_label("Why")).to_have_value("Looks right")
    assert [e["by"] for e in await engine.client.events(run) if e["kind"] == "escalation.closed"] == [winner]


async def test_an_update_keeps_typing_focus_scroll_and_what_is_folded(engine, console):
    plan = [{"id": "ask", "run": "false"}, {"id": "n0", "wait": {"event": "go"}}]
    plan += [{"id": f"n{i}", "needs": f"n{i - 1}", "write": f"f{i}", "text": "x"} for i in range(1, 20)]
    run = (await engine.run({"nodes": plan}))["id"]
    async with browsing(console) as visit:
        page = await visit(f"/runs/{run}?node=ask")
        await page.get_by_text("Contract").click()
        await page.get_by_label("Hint").check()
        field = page.locator("[name=argument-hint]")
        await field.press_sequentially("half a thou")
        await page.evaluate("scrollTo(0, 120); graph.scrollTo(0, 200)")
        await engine.client.send(run, "go")
        await expect(node(page, "n19")).to_contain_text("verified")
        assert await page.evaluate("[scrollY, graph.scrollTop]") == [120, 200]
        await page.keyboard.type("ght")
        await expect(field).to_have_value("half a thought")
        await expect(page.get_by_text("Author")).to_be_hidden()


async def test_hostile_text_in_logs_replies_and_file_names_stays_text_on_every_page(engine, console):
    name = HOSTILE.replace("/", "")
    mend = bridge(fix=f"echo '{HOSTILE}' > '{name}'; touch ok") | {"reason": HOSTILE}
    engine.model.script(mend, {"reason": f"`{HOSTILE}`", "give_up": True})
    plan = [
        {"id": "first", "goal": HOSTILE, "run": f"echo '{HOSTILE}'; test -e ok"},
        {"id": "constructor", "needs": "first", "run": f"printf '%s \\033[2J' '{HOSTILE}'; false"},
    ]
    run = (await engine.run({"goal": HOSTILE, "nodes": plan, "accept": {"run": "test -e ok"}}))["id"]
    home = f"/runs/{run}"
    shown = {
        "/": [(".cause + p", HOSTILE), (".output", f"{HOSTILE} \\x1b[2J")],
        "/runs": [(".rows", HOSTILE)],
        f"{home}?node=first": [("[id^=attempts] .output", HOSTILE), ("[id^=model]", "<img src=x")],
        f"{home}?node=fix": [(".file summary", name), (".diff .add", HOSTILE)],
        f"{home}/nodes": [("#found", HOSTILE)],
        f"{home}/timeline": [("#events", HOSTILE)],
        f"{home}/revisions": [("#side", HOSTILE), (".node[data-state=added]", "fix")],
        f"{home}/result": [(".file summary", name)],
        f"{home}/audit": [("#deltas", HOSTILE)],
    }
    async with browsing(console) as visit:
        page = await visit("/new")
        for path, texts in shown.items():
            await page.goto(path)
            for where, text in texts:
                await expect(page.locator(where).first).to_contain_text(text)
            assert await page.locator("main img, main script").count() == 0
        await button(page, "Verify").click()
        await expect(page.locator("#findings")).to_contain_text("No fault was found")
        await button(page, "Recheck").click()
        await expect(page.locator("#findings")).to_contain_text("Every view came out the same")
        await page.get_by_label("A path in the workspace").fill(name)
        await page.keyboard.press("Enter")
        await expect(page.locator("#why .list")).to_contain_text("created it")


async def test_a_page_says_so_when_it_is_no_longer_live(console):
    async with browsing(console) as visit:
        page = await visit("/")
        await page.context.set_offline(True)
        await expect(page.locator("#offline")).to_contain_text("cannot be reached")
        await page.context.set_offline(False)
        await expect(page.locator("#offline")).to_be_hidden()
        await page.context.clear_cookies()
        await expect(page.locator("#offline")).to_contain_text("Your login has ended")


async def test_a_task_is_submitted_followed_and_steered_in_the_page(engines, console):
    await engines.start(secrets={"KEY": "hunter2-hunter2"})
    client = engines.client
    task = """goal: Steer me
nodes:
  - {id: first, write: a, text: one}
  - {id: slow, needs: first, secrets: KEY, run: 'echo "at work $KEY"; sleep 170'}
"""
    async with browsing(console) as visit:
        page = await visit("/new")
        await page.get_by_label("Task YAML").fill("nodes: 3")
        await button(page, "Start the run").click()
        await expect(page.locator(".problem")).to_contain_text("goal")
        await page.get_by_label("Task YAML").fill(task)
        await page.get_by_label("Run id").fill("steered")
        await button(page, "Start the run").click()
        await node(page, "slow").click()
        await expect(page.locator("#live-log")).to_have_text("at work ***")
        assert (await client.logs("steered", "slow"))[-1]["text"] == "at work ***\n"

        await button(page, "Pause").click()
        await button(page, "Pause the run").click()
        await expect(page.locator("#status")).to_contain_text("paused")
        await node(page, "first").click()
        await button(page, "Revoke").click()
        await expect(page.locator(".preview")).to_contain_text("first")
        await button(page, "Revoke the node").click()
        await expect(node(page, "first")).not_to_contain_text("verified")
        await button(page, "Resume").click()
        await button(page, "Resume the run").click()
        await expect(node(page, "first")).to_contain_text("verified · try 2")
        await button(page, "Cancel").click()
        await button(page, "Cancel the run").click()
        await expect(page.locator("#status")).to_contain_text("cancelled")
        await button(page, "Fork").click()
        await page.locator("#fork").get_by_label("Why").fill("once more")
        await button(page, "Start the fork").click()
        await expect(page.locator(".meta")).to_contain_text("a fork of steered")
        assert (await client.events(page.url.rpartition("/")[2]))[0]["setup"]["why"] == "once more"

        await page.goto("/runs")
        await page.get_by_role("searchbox").press_sequentially("STEER")
        await page.get_by_label("Cancelled").check()
        await expect(page.locator(".rows tbody tr")).to_have_count(1)
        await expect(page.locator(".rows tbody")).to_contain_text("steered")
