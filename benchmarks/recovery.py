"""Tokens that a scoped bridge takes, against asking for the whole plan again.

The engine, its prompts, Postgres, Temporal and the sandbox are real. The model is scripted, so this measures what is
sent and received, and says nothing of how often a model finds the fix. docs/recovery.md has the method.
"""

import argparse
import asyncio
import json

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks import rig
from replan.models.weights import REPOSITORY
from tests.harness import Engine

FILES = {
    "log.sh": """\
for unit in $(seq 1 23); do
  echo "[$unit/23] cc -O2 -Wall -c src/$1/unit_$unit.c -o obj/unit_$unit.o"
done
""",
    "main.c": "int crc(int);\nint main(void) { return crc(0); }\n",
    "vendor/crc/crc.c": "int crc(int seed) { return seed; }\n",
}


def stage(number: int) -> dict:
    name, before = f"stage_{number}", f"stage_{number - 1}"
    node = {
        "id": name,
        "goal": f"Compile the translation units of component {number} with warnings on, and record in its manifest "
        "that they were built, so that the later stages and the release check can tell that this component is there "
        "and is complete. The stage before it must have finished, as this one includes the headers that it made",
        "run": f"mkdir -p build && bash log.sh {name} && echo 'component {number} built' > build/{name}.txt",
        "ensures": [{"file": f"build/{name}.txt", "contains": f"component {number} built"}],
    }
    return node | ({"needs": [before], "requires": [{"file": f"build/{before}.txt"}]} if number > 1 else {})


def link(number: int) -> dict:
    """It has no strong check of its own, so it is pinned, and the first call asks for a bridge."""
    name = f"stage_{number}"
    return stage(number) | {
        "goal": "Link the command-line program against the checksum library, run it once to see that it starts, "
        "and record in its manifest that it was built, so that the later stages and the release check can tell that "
        "the program is there",
        "run": f"cc main.c -Llib -lcrc -o build/app && build/app && echo 'component {number} built' > build/{name}.txt",
        "ensures": [{"file": "build/app"}, {"file": f"build/{name}.txt"}],
    }


FIX = [
    {
        "id": "compile_crc",
        "goal": "Compile the checksum library that is vendored in the workspace into a position-independent object "
        "file, with the same optimisation level and the same warnings as the rest of the build, because the linker "
        "found no library of that name in any of the folders that it searches, and none can be installed from here",
        "run": "mkdir -p build/crc && cc -O2 -Wall -Wextra -fPIC -c vendor/crc/crc.c -o build/crc/crc.o "
        "&& test -s build/crc/crc.o",
        "requires": [{"file": "vendor/crc/crc.c"}],
        "ensures": [{"file": "build/crc/crc.o", "min_bytes": 1}],
    },
    {
        "id": "archive_crc",
        "goal": "Pack the compiled object file into a static archive with a symbol index, under the name that the "
        "linker derives from its option, so that the program carries the checksum routine in itself and does not "
        "depend on a shared library being found when it starts",
        "needs": ["compile_crc"],
        "run": "ar rcs build/crc/libcrc.a build/crc/crc.o && ranlib build/crc/libcrc.a && ar t build/crc/libcrc.a",
        "requires": [{"file": "build/crc/crc.o"}],
        "ensures": [{"file": "build/crc/libcrc.a", "min_bytes": 1}],
    },
    {
        "id": "install_crc",
        "goal": "Put the static archive into the folder that the failed link command already searches, and confirm "
        "that it defines the symbol which the program calls, so that the same link command passes without any "
        "change to its options or to the sources",
        "needs": ["archive_crc"],
        "run": "mkdir -p lib && cp build/crc/libcrc.a lib/libcrc.a && nm lib/libcrc.a | grep ' T crc'",
        "requires": [{"file": "build/crc/libcrc.a"}],
        "ensures": [{"file": "lib/libcrc.a", "min_bytes": 1}],
    },
]
REASON = "The library crc is missing. It can be built from vendor/crc/crc.c."


def whole_plan(plan: list[dict], failed: int) -> list[dict]:
    """The plan with the fix in it, as a model that regenerates everything would give it."""
    first = FIX[0] | {"needs": plan[failed]["needs"]}
    return [*plan[:failed], first, *FIX[1:], plan[failed] | {"needs": [FIX[-1]["id"]]}, *plan[failed + 1 :]]


async def measure(engine: Engine, tokenizer: Tokenizer, size: int) -> dict:
    def count(*texts: str) -> int:
        return sum(len(tokenizer.encode(text, add_special_tokens=False).ids) for text in texts)

    client, model, failed = engine.client, engine.model, size // 2 - 1
    plan = [link(index + 1) if index == failed else stage(index + 1) for index in range(size)]
    task = {"goal": "Build the release", "nodes": plan, "accept": [{"run": "build/app"}]}
    reply = json.dumps({"reason": REASON, "nodes": FIX})
    model.requests.clear()
    model.script(reply)
    summary = await engine.run(task, FILES)
    if summary["status"] != "accepted" or len(model.requests) != 1:
        raise SystemExit(f"The run is {summary['status']} after {len(model.requests)} calls: {summary['escalations']}")

    [request] = model.requests
    system, user = (message["content"] for message in request["messages"])
    logs = [(await client.logs(summary["id"], node["id"]))[0]["text"] for node in plan[: failed + 1]]
    history = "".join(f"{node['id']}:\n{log}" for node, log in zip(plan, logs, strict=False))
    baseline_prompt = count(system, f"Task: {task['goal']}\nPlan: {json.dumps(plan)}\nLogs:\n{history}")
    baseline_reply = count(json.dumps({"reason": REASON, "nodes": whole_plan(plan, failed)}))
    prompt, answer = count(system, user), count(reply)
    return {
        "nodes": size,
        "tokens_a_node": round(count(json.dumps(plan)) / size),
        "tokens_a_log": round(count(*logs[:-1]) / failed),
        "prompt": prompt,
        "reply": answer,
        "schema": count(json.dumps(request["response_format"]["json_schema"]["schema"])),
        "baseline_prompt": baseline_prompt,
        "baseline_reply": baseline_reply,
        "saved": round(1 - (prompt + answer) / (baseline_prompt + baseline_reply), 4),
        "verified_reruns": reruns(await client.events(summary["id"])),
    }


def reruns(events: list[dict]) -> int:
    verified, count = set(), 0
    for event in events:
        count += event["kind"] == "node.started" and event["node"] in verified
        if event["kind"] == "node.verified":
            verified.add(event["node"])
    return count


async def main(sizes: list[int]) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    print(f"Scripted model, real engine. Tokens by the tokenizer of {REPOSITORY}.")
    rows = {}
    with rig.servers() as servers:
        async with Engine.open(servers.postgres.url, servers.temporal.address, servers.bwrap, servers.folder) as engine:
            await engine.start()
            for size in sizes:
                rows[size] = await measure(engine, tokenizer, size)
                print("  ".join(f"{name}={value}" for name, value in rows[size].items()), flush=True)
    figures = {f"saved_at_{size}": row["saved"] for size, row in rows.items()}
    figures |= {f"prompt_at_{size}": row["prompt"] for size, row in rows.items()}
    figures["verified_reruns"] = sum(row["verified_reruns"] for row in rows.values())
    print(json.dumps(figures | {"model": "scripted"}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[12, 100, 1000], help="nodes in the plan, 4 or more")
    rig.log_only("warning")
    asyncio.run(main(parser.parse_args().sizes))
