from datetime import datetime
from zoneinfo import ZoneInfo

from tests.cli.conftest import Shell
from tests.harness import escalation, repair
from tests.scripted import ScriptedModel


def test_a_scheduled_run_is_mended_in_private_and_published_once_approved(example, tmp_path):
    folder = example("nightly")
    with ScriptedModel() as model:
        model.script(repair('python3 render.py totals.json --day "$PARAM_DAY" > report.txt'))
        replan = Shell(
            tmp_path / "home", REPLAN_MODEL="scripted", REPLAN_MODEL_URL=model.url, REPLAN_TOOLS="site_tools"
        )
        try:
            zone = "Pacific/Kiritimati" if datetime.now(ZoneInfo("UTC")).hour > 10 else "Etc/GMT+12"  # not UTC's day
            replan("schedule", "add", "task.yaml", "--name=sales", "--cron=0 3 1 7 *", f"--timezone={zone}", cwd=folder)
            waiting = replan.json("schedule", "run", "sales", status=3)
            assert not (folder / "published").exists()
            assert "is still live" in replan("schedule", "run", "sales", status=2).stderr
            replan("resolve", escalation(waiting)["id"], "approve")
            assert replan.json("watch", waiting["id"])["spent"]["repairs"] == 1
        finally:
            replan("down")

    day = datetime.fromisoformat(waiting["id"].removeprefix("sales-")).astimezone(ZoneInfo(zone)).date()
    [page] = (folder / "published").iterdir()
    assert (page.name, page.read_text().splitlines()[0]) == (f"{day}.txt", f"Sales on {day}")
    [prompt] = model.prompts
    assert "the following arguments are required: --day" in prompt
    assert "customer-" not in prompt
    assert "orders.csv\n" not in prompt
