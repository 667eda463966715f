import json

from replan.activities.credentials import credentials_in
from replan.plans.spec.task import Task
from replan.services import submissions
from tests.harness import repair

TOKEN, LINE = "sk-made-up-4f9A27c1", "TWFkZSB1cCBmb3IgYSB0ZXN0IGFuZCBubyBrZXkgYXQgYWxs"
FILES = {
    ".env": f"MODE=staging-west\nSHOP_TOKEN={TOKEN}\n",
    "deploy/site.pem": f"-----BEGIN PRIVATE KEY-----\n{LINE}\n-----END PRIVATE KEY-----\n",
}


async def test_keys_in_a_workspace_reach_no_prompt_by_an_excerpt_a_log_or_a_probe(engine):
    probe = {"reason": "A scripted probe.", "probe": "cat deploy/*"}
    engine.model.script(probe, repair(f"grep -q {TOKEN[:7]} .env && echo made > a.txt"))
    task = "nodes: [{id: a, run: 'cat .env; exit 1', ensures: [{file: a.txt, contains: made}]}]"
    assert (await engine.run(task, FILES))["status"] == "accepted"
    sent = json.dumps(engine.model.requests)
    assert "staging-west" in sent and "BEGIN PRIVATE KEY" in sent
    assert TOKEN not in sent and LINE not in sent


async def test_nor_by_the_context_of_a_generated_file(engine):
    engine.model.script(*["```\nmade\n```"] * 4)
    task = "nodes: [{id: a, generate: a.txt, context: [.env], ensures: [{file: a.txt, contains: made}]}]"
    assert (await engine.run(task, FILES))["status"] == "accepted"
    sent = json.dumps(engine.model.requests)
    assert "staging-west" in sent and TOKEN not in sent


def test_a_password_that_is_a_plain_word_is_hidden_only_where_it_is_one():
    text = "DB_PASSWORD=inventory\nURL=postgres://app:inventory@db/x\nAPI_KEY=${OTHER_KEY}\nTOKEN_URL=https://a.test/"
    assert set(credentials_in(text)) == {"PASSWORD=inventory", ":inventory@"}


async def test_the_login_in_a_git_url_is_not_stored_with_the_run(engine):
    store = engine.client.store
    task = Task(goal="A test", workspace={"git": f"https://me:{TOKEN}@git.test/a@b.git"}, nodes=[{"id": "a"}])
    fetched = await submissions.take_in(store, Task(goal="Empty", nodes=[{"id": "a"}]), base=None, roots=None)
    run, text = await submissions.draft(store, "cloned", task, {}, fetched)
    assert "https://git.test/a@b.git" in text
    assert TOKEN not in text + "".join(event.body for event in run.events)
    await store.journal.create(run, text)
    assert await submissions.earlier_setup(store, "cloned", task, {})
