"""A scripted inference engine, so that the local model's process can be tested with no weights.

It obeys the prompt's first word, and otherwise answers with its process's id and priority, and the prompt.
"""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace as Record

ChatCompletionRequest = Record
Which = Record(Plain=lambda folder, write_uqff=None, from_uqff=None: Record(write=write_uqff, shards=from_uqff))


class Runner:
    def __init__(self, which, **options):
        print("The real engine logs to stdout too.", flush=True)
        if which.write:
            Path(which.write).write_text("half")
            with open(Path(which.write).parents[2] / "quantised", "a") as log:
                print(os.getpid(), file=log)
            time.sleep(float(os.environ.get("QUANTISE_SECONDS", 0)))
            Path(which.write).write_text("whole")
        elif not which.shards:
            raise ValueError("no weights")

    def send_chat_completion_request(self, request):
        prompt = request.messages[-1]["content"]
        if prompt == "crash":
            os._exit(3)
        if prompt == "stall":
            time.sleep(60)
        text = json.dumps({"pid": os.getpid(), "nice": os.nice(0), "prompt": prompt})
        choice = Record(message=Record(content=text), finish_reason="stop")
        return Record(choices=[choice], usage=Record(prompt_tokens=5, completion_tokens=7))
