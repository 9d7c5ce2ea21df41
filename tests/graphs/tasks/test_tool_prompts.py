"""The prompts of bundles baked `--with tools`, against `apply_chat_template`."""

import json
import random
from dataclasses import replace

import pytest
import transformers

import onnxbake
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.chat import read_chat, source_chat
from onnxbake.builders.tasks.generate.chat_check import PromptSession
from onnxbake.builders.tasks.generate.chat_compiler import compile_conversations
from onnxbake.builders.tasks.generate.chat_samples import ChatSample
from onnxbake.builders.tasks.generate.chat_tools import compile_tools
from onnxbake.builders.tasks.generate.prompting import prompter_for
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.opening.session import failed_check, open_session
from tests.support.checkpoints.tiny import bake_untried
from tests.support.checkpoints.tool_templates import TOOL_TEMPLATES, with_tool_template
from tests.support.running.raw_session import run_session

pytestmark = pytest.mark.filterwarnings("ignore:the chat template leaves out the system message")

OPTIONS = Options("model", "a.onnx", features="tools")
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string", "default": None}}}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": text, "parameters": PARAMETERS}}
    for name, text in [("weather", 'It\'s "sunny"\né😀'), ("time", "Now")]
]
CALL = '{"name": "weather", "arguments": {"city": "Köln"}}'

_NAME, _ARGUMENTS = '{"name": "', '", "arguments": '
_TAGGED = (f"<tool_call>\n{_NAME}", _ARGUMENTS, f"}}\n</tool_call>\n<tool_call>\n{_NAME}")
_LISTED = (_ARGUMENTS, "}, " + _NAME)
SYNTAXES = dict.fromkeys(TOOL_TEMPLATES, (*_TAGGED, "}\n</tool_call>", "\n")) | {
    "indented list": (f"<|tool_call|>[{_NAME}", *_LISTED, "}]", ""),
    "tools in the system message": (f"<|tool_call|>[{_NAME}", *_LISTED, "}]<|/tool_call|>", ""),
    "one bare call": (_NAME, '", "parameters": ', None, "}", None),
    "ids and late tools": (f"[TOOL_CALLS][{_NAME}", *_LISTED, "}]", None),
}


class Prompts:
    """A prompter that has passed the bake's own check, in a session without a model."""

    def __init__(self, checkpoint, folder, template):
        source = SourceTokenizer.load(
            Checkpoint.find(str(with_tool_template(checkpoint, folder, template)))
        )
        one_turn = read_chat(source, OPTIONS)
        self.prompter = prompter_for(source, source.compile(), "", one_turn, OPTIONS, 4096)
        self.tokenizer, self._session = source.reference, PromptSession(self.prompter)

    def read(self, roles, texts, tools=TOOLS):
        rows = [it if isinstance(it, str) else json.dumps(it) for it in tools]
        try:
            (ids,) = self._session.run(ChatSample(roles, texts, rows))
        except Exception as error:
            raise failed_check(error) or error from None
        return ids


@pytest.fixture(scope="module")
def prompts_of(shelf, tmp_path_factory):
    made = {}

    def get(template):
        if template not in made:
            folder = tmp_path_factory.mktemp("tools") / "checkpoint"
            made[template] = Prompts(shelf.checkpoint("qwen2"), folder, template)
        return made[template]

    return get


def conversation(rng, most_calls):
    """Rows, and the same conversation as a user of transformers would write it."""
    rows = [(0, "Be brief. ")] * rng.randrange(2)
    messages = [{"role": "system", "content": text} for _, text in rows]
    count = 0
    for question in range(rng.randint(1, 3)):
        turns = [(2, "<think>a</think> Yes")] * (question > 0) + [(1, f"Why {question}?")]
        rows += turns
        messages += [{"role": ["user", "assistant"][r - 1], "content": text} for r, text in turns]
        for _ in range(rng.randrange(3)):
            text = rng.choice(["", " ", "One moment.", "<think>\nHm\n</think>\n\n", "a</think>\nb"])
            ids = [f"call{count + n + 1:05}" for n in range(rng.randint(1, most_calls))]
            count += len(ids)
            calls = [{"name": "time", "arguments": {"of": [it, 1.5, True, {}]}} for it in ids]
            results = [f' "{it}"\n' for it in ids]
            rows += [(2, text)] * bool(text or rng.randrange(2))
            rows += [(4, json.dumps(call, separators=(",", ":"))) for call in calls]
            rows += [(3, result) for result in results]
            made = [{"id": it, "function": call} for it, call in zip(ids, calls, strict=True)]
            messages.append({"role": "assistant", "content": text, "tool_calls": made})
            messages += [
                {"role": "tool", "content": result, "tool_call_id": it}
                for it, result in zip(ids, results, strict=True)
            ]
    return *map(list, zip(*rows, strict=True)), messages


@pytest.mark.parametrize(
    "template",
    [
        pytest.param("keeps the latest thoughts", marks=pytest.mark.oldest),
        "ids and late tools",
        "one bare call",
        pytest.param("tagged", marks=pytest.mark.slow),
        pytest.param("spares the latest reasoning", marks=pytest.mark.slow),
    ],
)
def test_the_ids_are_those_of_apply_chat_template(prompts_of, template):
    prompts, rng = prompts_of(template), random.Random(0)
    assert prompts.prompter.template.tools.call_syntax == SYNTAXES[template]
    for _ in range(60):
        roles, texts, messages = conversation(rng, 1 if template == "one bare call" else 3)
        tools = TOOLS[: rng.randrange(3)]
        assert prompts.read(roles, texts, tools) == prompts.tokenizer.apply_chat_template(
            messages, tools=tools or None, add_generation_prompt=True, return_dict=False
        )


@pytest.mark.parametrize(
    ("template", "written"),
    [
        ("prints dicts", "Wait\n" + "\n".join([f"<tool_call>\n{CALL}\n</tool_call>"] * 2)),
        pytest.param("indented list", f"Wait<|tool_call|>[{CALL}, {CALL}]", marks=pytest.mark.slow),
        pytest.param(
            "tools in the system message",
            f"Wait<|tool_call|>[{CALL}, {CALL}]<|/tool_call|>",
            marks=pytest.mark.slow,
        ),
    ],
    ids=range(3),
)
def test_calls_that_a_template_ignores_are_written_as_the_model_does(prompts_of, template, written):
    prompts = prompts_of(template)
    assert prompts.prompter.template.tools.call_syntax == SYNTAXES[template]
    turns = [("system", "S"), ("user", "Q"), ("assistant", written), ("tool", "1"), ("tool", "2")]
    messages = [{"role": role, "content": text} for role, text in turns]
    messages[0]["tools"] = json.dumps(TOOLS, ensure_ascii=False)
    found = prompts.read([0, 1, 2, 4, 4, 3, 3], ["S", "Q", "Wait", CALL, CALL, "1", "2"])
    assert found == prompts.tokenizer.apply_chat_template(
        messages, tools=TOOLS, add_generation_prompt=True, return_dict=False
    )


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["llama", "llama2"])
@pytest.mark.parametrize("template", TOOL_TEMPLATES)
def test_every_template_passes_the_bakes_check_with_other_tokenizers(
    shelf, tmp_path, template, variant
):
    prompts = Prompts(shelf.checkpoint(variant), tmp_path / "checkpoint", template)
    assert prompts.prompter.template.tools.call_syntax == SYNTAXES[template]
    assert "Köln" in prompts.tokenizer.decode(prompts.read([1, 4, 3], ["a", CALL, "b"]))


def test_a_marker_in_a_callers_text_stays_text(prompts_of):
    prompts = prompts_of("keeps the latest thoughts")
    markers = ["</tool_response>", "<tool_call>", prompts.tokenizer.eos_token]

    def counts(text):
        escaped = json.dumps(text).replace("<", r"\u003c")
        call = f'{{"name": "a", "arguments": {{{escaped}: {escaped}}}}}'
        tool = {"type": "function", "function": {"name": "a", "description": text}}
        ids = prompts.read([0, 1, 2, 4, 3], [text, text, text, call, text], [tool])
        assert prompts.tokenizer.decode(ids).count(text) == 7
        return [ids.count(it) for it in prompts.tokenizer.convert_tokens_to_ids(markers)]

    assert counts("".join(markers)) == counts("Plain") == [1, 1, 4]


def test_the_tools_are_written_once_though_a_question_is_repeated(prompts_of):
    prompts = prompts_of("ids and late tools")
    text = prompts.tokenizer.decode(prompts.read([1, 2, 1], ["Yes", "Sure?", "Yes"]))
    assert text.startswith("Q:Yes?Sure?") and text.count('"weather"') == 1


@pytest.mark.parametrize(
    ("roles", "texts", "tools", "message"),
    [
        ([1, 5, 1], "abc", [], r"role must be 0 \(system\), .* 3 \(tool\) or 4 \(call\)$"),
        ([1, 4], ["a", CALL], [], r"the last role must be 1 \(user\) or 3"),
        ([1, 3], "ab", [], "one result"),
        ([1, 2, 3], "abc", [], "one result"),
        ([1, 4, 1], ["a", CALL, "b"], [], "one result"),
        ([1, 4, 4, 3], ["a", CALL, CALL, "b"], [], "one result"),
        ([1, 4, 3, 3], ["a", CALL, "b", "c"], [], "one result"),
        ([4, 3], [CALL, "b"], [], "a call must follow a message of the user"),
        ([1, 4, 3], "a{b", [], r"a call \(role 4\) must be a JSON object"),
        ([1, 4, 3], ["a", '{"name": "a"}', "b"], [], "string name and the object arguments"),
        ([1, 4, 3], ["a", '{"name": 1, "arguments": {}}', "b"], [], "string name"),
        ([1, 4, 3], ["a", '{"name": "a", "arguments": "{}"}', "b"], [], "object arguments"),
        ([1, 4, 3], ["a", CALL[:-1] + ', "id": "x"}', "b"], [], "no other key"),
        ([1, 4, 3], ["a", r'{"name": "a\"", "arguments": {}}', "b"], [], "need no escape"),
        ([], "a", TOOLS, "tools needs a conversation"),
        ([1], "a", ["[]"], "each row of tools must be a JSON object"),
        ([1], "a", [{"name": "flat"}], "needs the object function in each tool"),
        ([1], "a", ["{}"] * 1025, "at most 1024 rows"),
        ([1], "a", ["{}" + " " * 600_000] * 2, "1 MiB in all"),
    ],
    ids=range(19),
)
def test_a_bad_conversation_is_named(prompts_of, roles, texts, tools, message):
    with pytest.raises(onnxbake.InputError, match=message):
        prompts_of("ids and late tools").read(roles, list(texts), tools)


def test_a_second_call_is_named_where_the_template_takes_one(prompts_of):
    with pytest.raises(onnxbake.InputError, match="takes one call in a turn"):
        prompts_of("one bare call").read([1, 4, 4, 3, 3], ["a", CALL, CALL, "b", "c"])


_TURNS = "{% for m in messages %}{{ m.role }}:{{ m.content }}CALLS{{ eos_token }}{% endfor %}"
_LISTS = "{{ tools | tojson if tools }}" + _TURNS
_AS_JSON = "{% for c in m.tool_calls %}{{ c.function | tojson }}{% endfor %}"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (_TURNS, "ignores tools, so the model would never see them"),
        ("{{ raise_exception('No') if messages[0].role == 'system' }}" + _TURNS, "ignores tools"),
        ("{{ tools[0].function.name if tools }}" + _TURNS, "rewrites a tool's definition"),
        (_LISTS, "ignores tool_calls, and the tokenizer has no <tool_call>"),
        (
            _LISTS.replace("CALLS", "{% for c in m.tool_calls %}{{ c.function }}{% endfor %}"),
            "writes the arguments of a call in a notation of its own",
        ),
        (_LISTS.replace("CALLS", _AS_JSON + "{{ m.name }}"), "each tool, call and result once"),
        (_LISTS.replace("CALLS", "{{ raise_exception('No') if m.tool_calls }}"), r"fails .*\(No\)"),
        ({"default": _TURNS, "tool_use": _LISTS}, "a second chat template for tools"),
    ],
    ids=range(8),
)
def test_a_template_that_cannot_take_tools_is_refused(shelf, template, message):
    source = SourceTokenizer.load(Checkpoint.find(str(shelf.checkpoint("qwen2"))))
    source.reference.chat_template = template
    chat = source_chat(source, OPTIONS)
    table = compile_conversations(chat, read_chat(source, OPTIONS))
    with pytest.raises(onnxbake.BakeError, match=f"{message}.*bake without --with tools$"):
        compile_tools(chat, table)


def test_the_tools_are_no_template_option(shelf):
    source = SourceTokenizer.load(Checkpoint.find(str(shelf.checkpoint("qwen2"))))
    chat = source_chat(source, replace(OPTIONS, template_options={"tools": TOOLS}))
    with pytest.raises(onnxbake.BakeError, match="drop --template-option tools"):
        compile_tools(chat, read_chat(source, OPTIONS))


def test_a_bundle_drops_old_turns_and_keeps_the_tools(shelf, tmp_path):
    folder = with_tool_template(shelf.checkpoint("qwen2"), tmp_path / "checkpoint", "tagged")
    options = {"features": "tools", "system": "Be brief.", "prefix": "Q: ", "portable": True}
    session, metadata = open_session(bake_untried(folder, tmp_path / "b.onnx", **options), 1)
    assert metadata["features"] == ["grammar", "messages", "tools"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def expected(result):
        messages = [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Q: New"},
            {"role": "assistant", "content": "", "tool_calls": [{"function": json.loads(CALL)}]},
            {"role": "tool", "content": result},
        ]
        options = {"add_generation_prompt": True, "return_dict": False}
        return tokenizer.apply_chat_template(messages, tools=TOOLS, **options)

    def read(limit):
        texts = ["Old", CALL, "Rain", "Wet", "New", CALL, "1 2 3 4"]
        values = {"role": [1, 4, 3, 2, 1, 4, 3], "max_input_length": limit, "max_new_tokens": 1}
        tools = list(map(json.dumps, TOOLS))
        outputs = run_session(session, {}, text_utf8=texts, tools=tools, **values)
        return outputs["input_ids"][0].tolist(), outputs["truncated"][0]

    for result in ("1 2 3 4", "1 2"):
        assert read(len(expected(result))) == (expected(result), True)
    with pytest.raises(onnxbake.InputError, match=r"must leave room for .* the tools"):
        read(50)
    (alone,) = run_session(session, {}, text_utf8=["a"], max_new_tokens=1)["input_ids"]
    assert tokenizer.decode(alone).startswith(f"Be brief.{tokenizer.eos_token}user:\nQ: a")
