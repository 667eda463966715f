"""What the console's pages are made from, and who may see it."""

import random
import re

import pytest

from replan.plans.errors import Refused
from replan.runtime.masking import Mask
from replan.runtime.tail import Tail
from replan.web.pages import shapes
from tests.harness import attempts, bridge, escalation

DEPLOY = """
nodes:
  - {id: build, write: a, text: one}
  - {id: copy, needs: build, run: cp a b}
  - {id: ask, needs: copy, approve: 'Ship it?'}
  - {id: ship, needs: ask, run: 'true', effect: irreversible}
"""


async def test_a_preview_says_what_a_decision_does_and_changes_nothing(engine):
    client, summary = engine.client, await engine.run(DEPLOY)
    run, name = summary["id"], escalation(summary)["id"]
    position = await client.position(run)
    approved = await client.preview(name, "approve")
    assert approved["nodes"] == {"runs": ["ask"], "follows": ["ship", "accept"]}
    assert (approved["effects"], approved["kept"], approved["status"]) == (["ship"], 2, "running")
    assert (await client.preview(name, "reject"))["status"] == "failed"
    revoked = (await client.preview_revoke(run, "build"))["nodes"]
    assert (revoked["runs"], revoked["reused"]) == (["build"], ["copy"])
    with pytest.raises(Refused, match="does not apply"):
        await client.preview(name, "retry")
    assert (await client.position(run), await client.show(run)) == (position, summary)
    assert attempts(await engine.resolve(summary, "approve")) == attempts(summary) | {"ship": 1}


async def test_a_proposal_is_shown_as_a_diff_and_each_revision_can_be_read_back(engine, console):
    engine.model.script(bridge(other="echo x > out", replaces=["first"]))
    summary = await engine.run("nodes: [{id: first, run: 'false', replaceable: true}]")
    client, run = engine.client, summary["id"]
    page = (await console.viewer.get("/")).text
    assert re.findall(r'class="(?:add|del)">([^<]*)', page) == ["- first", "+ other:", "+   run: echo x &gt; out"]
    previewed = (await client.preview(escalation(summary)["id"], "approve"))["nodes"]
    assert (previewed["added"], previewed["removed"]) == (["other"], ["first"])
    await engine.resolve(summary, "approve")

    async def graph(run, number):
        return {node["id"]: (node["state"], node["needs"]) for node in await client.revision(run, number)}

    assert await graph(run, 1) == {"first": ("unchanged", []), "accept": ("unchanged", ["first"])}
    assert await graph(run, 2) == {"first": ("removed", []), "other": ("added", []), "accept": ("changed", ["other"])}
    assert (await graph(await client.fork(run), 2))["other"] == ("added", [])
    assert (await console.viewer.get(f"/runs/{run}/revisions?number=3")).status_code == 400


async def test_only_an_operator_sees_a_sealed_check_or_what_it_printed(engine, console):
    task = """
    sealed: [answers]
    nodes:
      - {id: good, run: 'true', ensures: {run: 'cat answers # MARKER', sealed: true}}
      - {id: bad, needs: good, run: 'true', repair: false, ensures: {run: 'cat answers; false # MARKER', sealed: true}}
    """
    home = "/runs/" + (await engine.run(task, {"answers": "MARKER"}))["id"]
    telling = [f"{home}{tail}?node={id}" for id in ("good", "bad") for tail in ("", "/log")]
    others = [f"{home}/{tail}" for tail in ("nodes", "timeline", "revisions", "result", "audit", "patch")]
    for path in telling:
        assert "MARKER" in (await console.operator.get(path)).text, path
    for path in ["/", home, *telling, *others, f"{home}/delta?node=good"]:
        page = await console.submitter.get(path)
        assert (page.status_code, "MARKER" in page.text, "hx-post" in page.text) == (200, False, False), path


async def test_a_page_is_sent_again_only_once_it_has_changed(engine, console):
    run = (await engine.run(DEPLOY))["id"]
    (version,) = re.findall('data-version="(.*?)"', (await console.viewer.get(f"/runs/{run}")).text)
    assert (await console.viewer.get(f"/runs/{run}", headers={"X-Version": version})).status_code == 204
    await engine.client.pause(run)
    assert (await console.viewer.get(f"/runs/{run}", headers={"X-Version": version})).status_code == 200


async def test_runs_are_searched_filtered_and_paged(engines):
    client = engines.client
    for id, goal in {"a1": "Ship 100% of it", "a2": "ship the docs", "b1": "Build the docs"}.items():
        await client.submit({"goal": goal, "nodes": [{"id": "n", "run": "true"}]}, id=id)
    await client.cancel("a2")

    async def ids(**asked):
        return [run["id"] for run in await client.runs(**asked)]

    assert await ids(search="SHIP") == ["a2", "a1"]
    assert await ids(search="docs b1") == ["b1"]
    assert await ids(search="%") == ["a1"]
    assert await ids(search="\0") == []
    assert await ids(search="docs", status="cancelled") == ["a2"]
    assert await ids(limit=2) + await ids(limit=2, offset=2) == ["b1", "a2", "a1"]


def test_copies_fold_into_their_node_which_shows_the_worst_of_them():
    copies = [{"id": f"c{i}", "state": "verified", "needs": ["list"], "copy_of": "each"} for i in range(500)]
    copies[7]["state"] = "failed"
    each = {"id": "each", "state": "invalidated", "needs": [copy["id"] for copy in copies]}
    nodes = [{"id": "list", "state": "verified", "needs": []}, *copies, each]
    _, folded = drawn = shapes.folded(nodes)
    assert (folded["state"], folded["needs"], folded["copies"]) == ("failed", ["list"], {"failed": 1, "verified": 499})
    assert (shapes.can_draw(nodes), shapes.can_draw(drawn)) == (False, True)


@pytest.mark.parametrize("seed", range(20))
def test_a_live_log_shows_no_part_of_a_secret_however_it_is_cut(seed):
    """The secrets are in capitals, overlap themselves and each other, and nothing else is in capitals."""
    chance, secrets = random.Random(seed), ["ABABABABXY", "XYZZZZZZZZZZZQ"]
    pieces = [*secrets, "ABABABABXYZZZZZZZZZZZQ", "some text ", "\n"]
    printed = "".join(chance.choices(pieces, k=40)).encode() + b" done."
    tail, at = Tail(Mask(secrets), size := chance.randint(6, 60)), 0
    while at < len(printed):
        tail.add(printed[at : (at := at + chance.randint(1, 12))])
        assert not re.search("[A-Z]", tail.text())
        assert len(tail.text()) <= size + 6
    assert tail.text().endswith(" done.")
