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

    def tokenize_text(self, text, add_special_tokens, enable_thinking):
        return text.split()

    def send_chat_completion_request(self, request):
        turns = request.messages[0]["content"].split("<|im_end|>\n")
        prompt = turns[1].removeprefix("<|im_start|>user\n")
        if prompt == "crash":
            os._exit(3)
        if prompt == "stall":
            time.sleep(60)
        if prompt == "ramble":
            for number in range(request.max_tokens):
                time.sleep(0.01)
                yield chunk(f"{number} ", request, "length" if number + 1 == request.max_tokens else None)
            return
        if not turns[2].count("</think>"):
            yield chunk("Let me see.", request, "length", Record(prompt_tokens=4, completion_tokens=3))
            return
        text = json.dumps({"pid": os.getpid(), "nice": os.nice(0), "prompt": prompt, "begun": turns[2]})
        yield chunk(text, request, "stop", Record(prompt_tokens=5, completion_tokens=7))


def chunk(text, request, finish_reason, usage=None):
    logprobs = Record(logprob=-0.5) if getattr(request, "logprobs", False) else None
    choice = Record(delta=Record(content=text), finish_reason=finish_reason, logprobs=logprobs)
    return Record(choices=[choice], usage=usage)
