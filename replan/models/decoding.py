"""One reply from the loaded local model. It is streamed, so that it can end early without unloading the model."""

import json
from collections.abc import Callable
from statistics import fmean
from typing import Any

from msgspec import Struct

from replan.models.calls import Reply, Request, Usage

AS_IS = "{{ messages[0]['content'] }}"
"""Stands in for the model's chat template, which cannot leave a turn open for a forced opening or a thought."""

# A grammar with free white space lets a small model write blanks until its tokens run out.
_ONE_LINE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class _Written(Struct):
    text: str = ""
    cut_off: bool = False
    read: int = 0
    tokens: int = 0
    logprobs: list[float] = []


def complete(runner: Any, request: Request, is_abandoned: Callable[[], bool]) -> Reply:
    def write(prompt: str, most: int, stop: str, **options: Any) -> _Written:
        options |= {"max_tokens": most, "temperature": request.temperature or 0.0}
        return _stream(runner, prompt, stop, is_abandoned, options)

    turns = (f"system\n{_plain(request.system)}", f"user\n{_plain(request.user)}", "assistant\n<think>\n")
    prompt = "<|im_end|>\n".join(f"<|im_start|>{turn}" for turn in turns)
    thought = write(prompt, request.thinking, "</think>") if request.thinking else _Written()
    prompt += f"{_plain(thought.text.removesuffix('</think>').strip())}\n</think>\n{_plain(request.opening)}"
    options: dict[str, Any] = {"logprobs": True, "top_logprobs": 1} if request.logprobs else {}
    if request.schema:
        options = {"grammar": json.dumps(request.schema | {"x-guidance": _ONE_LINE}), "grammar_type": "json_schema"}
    answer = write(prompt, request.max_tokens, request.stop, **options)
    usage = Usage(thought.read or answer.read, thought.tokens + answer.tokens, 0.0)
    logprob = fmean(answer.logprobs) if answer.logprobs else None
    may_hold_a_file = request.opening or request.schema
    if may_hold_a_file and "<|im_" in request.user and "<| im_" not in request.user:  # undo what `_plain` did to it
        answer.text = answer.text.replace("<| im_", "<|im_")
    return Reply(request.opening + answer.text, answer.cut_off, usage, logprob)


def _stream(runner: Any, prompt: str, stop: str, is_abandoned: Callable[[], bool], options: dict[str, Any]) -> _Written:
    """The engine drops a sequence once nobody holds its stream. It reports usage only for one that it ended."""
    from mistralrs import ChatCompletionRequest

    written = _Written()
    if is_abandoned():
        return written
    messages = [{"role": "user", "content": prompt}]
    call = ChatCompletionRequest(messages=messages, model="default", stream=True, top_p=0.95, **options)
    for chunk in runner.send_chat_completion_request(call):
        choice = chunk.choices[0]
        written.text += choice.delta.content or ""
        written.tokens += 1
        written.cut_off = choice.finish_reason == "length"
        if choice.logprobs:
            written.logprobs.append(choice.logprobs.logprob)
        if chunk.usage:
            written.read, written.tokens = chunk.usage.prompt_tokens, chunk.usage.completion_tokens
        if stop and stop in written.text:
            written.text, written.cut_off = written.text.partition(stop)[0] + stop, False
            break
        if is_abandoned():
            break
    written.read = written.read or len(runner.tokenize_text(prompt, False, None))
    return written


def _plain(text: str) -> str:
    """Keep a file that holds `<|im_end|>` from ending the turn, since the tokenizer would take it for the real one."""
    return text.replace("<|im_", "<| im_")
