"""What a server sends, through the gateway and the reading of the reply: the file is whole, or the reply is refused."""

import json
from contextlib import suppress
from random import Random

import pytest

from replan.models.calls import Reply, Request, Usage
from replan.models.candidate_requests import Shown, file_in
from replan.models.file_replies import file_text_in
from replan.models.gateway import Gateway
from replan.plans.errors import Refused
from replan.plans.recovery.replies import parse_reply
from replan.runtime.settings import Settings
from replan.search.candidates import Ask
from tests.models.test_generating import request
from tests.scripted import ScriptedModel

GUIDE = "# Guide\n\n```\nmake\n```\n\nThen:\n\n```sh\nmake test\n```\n\nThe end.  \n"
TAGS = 'A = "<think>kept</think>"\nB = "<thinking>kept</thinking>"\nC = "<think>"\n'


class FilteredModel(ScriptedModel):
    def _completion(self, *arguments):
        body = super()._completion(*arguments)
        body["choices"][0]["finish_reason"] = "content_filter"
        return body


async def sent(text, server=ScriptedModel, name="scripted"):
    with server() as model, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OLLAMA_BASE_URL", model.url)
        gateway = Gateway(Settings(model=name, model_url=None if ":" in name else model.url))
        model.script(text)
        try:
            return await gateway.ask(Request("Write.", "A file.", None, 1000))
        finally:
            await gateway.close()


def read(text, path="a.md"):
    return file_in(Reply(text, False, Usage(1, 1, None)), Ask(), path=path)


def write(text):
    return json.dumps({"action": {"write": "a", "text": text}})


@pytest.mark.parametrize(
    "file", [GUIDE, 'FENCE = """\n```\n"""\nx = 1\n', "```\nstarts and ends with a block\n```\n", "```sh\n"]
)
@pytest.mark.parametrize("before", ["", "\n", "<think>\n```\ndraft\n```\n</think>\n", "Let me see.\n</think>\n\n"])
def test_a_reply_that_starts_and_ends_with_a_fence_is_one_file(before, file):
    assert read(f"{before}```markdown\n{file}```\n") == file


@pytest.mark.parametrize(
    "text",
    [
        f"Here:\n```markdown\n{GUIDE}```",
        f"```markdown\n{GUIDE}```\nDone.",
        "```markdown\nthe longer first try\n```\nOr better:\n```markdown\nsecond\n```",
        "```python\nx = 1\n```\nRun:\n```bash\npython3 a.py --now\n```",
        "Here: ```markdown\nfirst\n```\nsecond\n```",
        "````markdown\nRun:\n```sh\nls\n```",
        "````markdown\nfile\n```\nThat is all.",
        "```markdown\nthe server stopped he",
        "```markdown\ndraft\n```\n</think>\nI cannot write it.",
        "```\ndraft, or the start of the file\n```\n</think>\n```\nfile, or its end\n```",
        "Here:\n```markdown\nA thought ends with\n```\n</think>\n```\nand an answer follows.\n```",
    ],
)
def test_a_reply_that_can_be_read_in_two_ways_is_refused(text):
    with pytest.raises(Refused, match="fence"):
        read(text)


@pytest.mark.parametrize(
    "thought",
    [
        "```python\nthe_longer_draft = 1\n```\n",
        "First:\n```\nthe_longer_draft = 1\n```\nNo.",
        f"<think>\n```python\n{TAGS}the_longer_draft = 1\n```\n",
        "<think>It must end at </think>, so:\n```python\nthe_longer_draft = '</think>'\n```\n",
    ],
)
@pytest.mark.parametrize("file", ["x = 1\n", TAGS, 'END = "</think>"\n'])
async def test_the_file_is_the_one_after_the_thought(thought, file):
    assert file_in(await sent(f"{thought}</think>\n```python\n{file}```"), Ask(), path="a.py") == file


@pytest.mark.parametrize("name", ["scripted", "ollama:qwen3"])
async def test_tags_in_a_file_are_its_text(name):
    assert file_in(await sent(f"```python\n{TAGS}```", name=name), Ask(), path="a.py") == TAGS
    reply = await sent(f"<think>Keep them.</think>{write(TAGS)}", name=name)
    assert parse_reply(reply.text, cut_off=False, want="repair").action["text"] == TAGS


@pytest.mark.parametrize("draft", ["```json\n%s\n```\n", "%s", "<think>Not </think> yet.\n```json\n%s\n```"])
def test_a_json_draft_is_never_the_answer(draft):
    final = "</think>\n```{}\n"
    text = f"{draft % write('draft')}</think>\n{write(final)}"
    assert parse_reply(text, cut_off=False, want="repair").action["text"] == final


def test_a_second_object_after_a_fenced_one_is_refused():
    with pytest.raises(Refused, match="exactly one"):
        parse_reply(f"```json\n{write('first')}\n```\nNo, this: {write('second')}", cut_off=False, want="repair")


async def test_a_reply_that_the_provider_stopped_is_not_a_file():
    with pytest.raises(Refused, match="cut off"):
        file_in(await sent("```markdown\nRun:\n```\n", FilteredModel), Ask(), path="a.md")


def test_a_step_is_not_cut_at_an_inner_fence():
    reply = Reply("```markdown\nRun:\n```\nls\nmak", True, Usage(1, 1, None))
    with pytest.raises(Refused, match="fence"):
        file_in(reply, Ask("extend", (0,), step_tokens=8), [Shown("# Guide\n")], "a.md")


@pytest.mark.parametrize("path", ["a.sh", "a.yaml", "a.js"])
def test_the_local_model_is_not_stopped_at_a_fence_that_may_be_in_the_file(path):
    assert not request(path=path).stop


def test_a_fence_on_the_last_line_takes_no_white_space_with_it():
    assert read("````markdown\nend  \n\n```") == "end  \n\n"


def test_any_file_comes_whole_or_is_refused_and_a_longer_fence_is_never_refused():
    lines = ["text", "", "```", "```", "```sh", "  ```", "<think>", "a </think> b", "end  "]
    for random in map(Random, range(2000)):
        file = "first\n" + "".join(f"{line}\n" for line in random.choices(lines, k=random.randrange(8)))
        thought = random.choice(["", "<think>\n```md\ndraft\n```\n</think>\n"])
        assert read(f"{thought}````md\n{file}````") == file
        if "</think>" not in file:  # with it, the same reply may be a draft and a final file
            try:
                assert read(f"{thought}```md\n{file}```") == file
            except Refused:
                assert file.count("\n```\n") >= 1 and "```sh" in file


def test_a_document_is_never_cut_whatever_surrounds_it():
    lines = ["text\n", "</think>\n", "<think>\n", "<think>a</think>\n"]
    parts = [*lines, *(f"```{label}\n{line}```\n" for line in lines for label in ("", "sh"))]
    whole = 0
    for random in map(Random, range(3000)):
        file = "".join(random.choices(parts, k=random.randrange(1, 5)))
        before = random.choice(["", "Here:\n", "<think>Well.</think>\n", "```md\ndraft\n```\n</think>\n"])
        after = random.choice(["", "\nDone."])
        with suppress(Refused):
            assert read(f"{before}```md\n{file}```{after}") == file
            whole += 1
    assert whole > 1000


README = "# Tool\n\nInstall it:\n\n```sh\npip install tool\n```\n\nThen run it.\n"


def test_a_reply_between_tildes_is_one_file():
    assert file_text_in(f"~~~md\n{README}~~~\n", cut_off=False) == README


@pytest.mark.parametrize("reply", [README, README.replace("```sh", "```"), f"Here:\n~~~\n{README}~~~\n"])
def test_a_document_is_not_taken_for_words_around_one_of_its_blocks(reply):
    with pytest.raises(Refused, match="not clear where the file starts"):
        file_in(Reply(reply, False, Usage(1, 1, 0)), Ask(), path="README.md")
