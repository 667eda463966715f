import random
import re

from replan.reports.mermaid import flowchart

BOX = re.compile(r' {4}n\d+\["((?:[\w ,./-]|#\d+;|<br>)*)"\](?::::\w+)?')
PIECES = [*"\"'`[](){}<>|#;:%&*_-.\\/$\n\t é日a1", "end", "-->", "%%", "<br>", "#quot;", "direction TB", "fa:fa-x"]


def summary(*nodes):
    return {"nodes": [{"state": "pending", "author": "user", "needs": []} | node for node in nodes]}


def test_a_plan_has_a_box_for_each_node_and_an_arrow_for_each_need():
    first = {"id": "fetch_all", "goal": "Get the data.", "state": "verified", "needs": ["invariants"]}
    assert flowchart(summary(first, {"id": "end", "author": "model", "needs": ["fetch_all"]})).splitlines() == [
        "flowchart TD",
        '    n0["fetch_all<br>Get the data.<br>verified"]:::verified',
        '    n1["end<br>pending, by the model"]',
        "    n0 --> n1",
        "    classDef verified stroke:#2e7d32,stroke-width:2px",
    ]


def test_whatever_an_id_or_a_goal_holds_stays_text_inside_its_own_box():
    chance = random.Random(1)
    for _ in range(500):
        id, goal = ("x" + "".join(chance.choices(PIECES, k=6)) for _ in range(2))
        _, line = flowchart(summary({"id": id, "goal": goal})).split("\n")
        assert "direction TB" not in line
        parts = BOX.fullmatch(line)[1].split("<br>")
        read = [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), part) for part in parts]
        assert read == [id, " ".join(goal.split()), "pending"]
