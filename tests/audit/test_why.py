from benchmarks.rig import chain


async def test_why_looks_only_into_the_trees_of_nodes_that_wrote_the_path(engine, monkeypatch):
    nodes = [{"id": f"n{n}", "write": f"out/{n}", "text": "x"} for n in range(30)]
    run = (await engine.run(chain(*nodes, {"id": "clear", "run": "rm -r out"})))["id"]
    trees, looks = engine.client.store.trees, []
    lookup = trees.lookup
    monkeypatch.setattr(trees, "lookup", lambda tree, path: looks.append(path) or lookup(tree, path))
    for path, first in (("out/7", "n7"), ("out", "n0")):
        writers = (await engine.client.why(run, path))["writers"]
        assert [(each["node"], each["change"]) for each in writers] == [(first, "created"), ("clear", "deleted")]
    assert looks.count("workspace/out/7") < 10


async def test_why_names_a_failed_effect_that_an_operator_called_done(engine):
    send = {"id": "send", "run": "echo x > receipt", "effect": "irreversible", "ensures": {"run": "false"}}
    summary = await engine.resolve(await engine.run(chain(send)), "done")
    (writer,) = (await engine.client.why(summary["id"], "receipt"))["writers"]
    assert (writer["node"], writer["level"]) == ("send", "override")
