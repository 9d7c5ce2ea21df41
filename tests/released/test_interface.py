"""The released Python names, their arguments, and the commands and flags. More may be added."""

import dataclasses
import inspect
import operator
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from importlib import metadata
from pathlib import Path

import pytest

import onnxbake
from onnxbake.scripts.cli import main, parse_arguments
from tests.support.cases.released_cases import FILES

CALLABLES = {
    "bake": """model, output, *, task=None, search=None, tokenizer='graph', io=None, portable=False,
        precision='fp32', shortlist=True, speculation=True, expose='all', defaults=None,
        preset=None, prefix=None, system=None, chat=True, source_lang=None, target_lang=None,
        variant=None, revision=None, progress=None""",
    "Bundle": "path, *, threads=None",
    "Bundle.generate": "self, text, *, cancellation=None, **parameters",
    "Bundle.run": "self, text, *, cancellation=None, **parameters",
    "Bundle.answer": "self, question, context, *, cancellation=None, **parameters",
    "Bundle.tokenize": "self, text, *, cancellation=None",
    "Cancellation": "",
    "Cancellation.cancel": "self",
    "Result": "output, output_ids, score, finish_reason, input_ids, truncated",
    "Answer": "answer, score, start, end",
}
CALLABLES_0_2 = {
    "bake": """model, output, *, features=None, input_limit=None, template_options=None,
        pooling=None, dimensions=None, normalize=False, prompts=None, adapter=None,
        tokenizer_from=None""",
    "Bundle.chat": "self, messages, *, cancellation=None, **parameters",
    "Bundle.stream": "self, text, *, cancellation=None, **parameters",
    "Bundle.conversation": "self, system=None, **parameters",
    "Bundle.embed": "self, texts, prompt=None, **parameters",
    "Bundle.rerank": "self, query, texts, **parameters",
    "Bundle.classify": "self, texts, text_pair=None, **parameters",
    "Bundle.entities": "self, texts, **parameters",
    "Conversation.send": "self, text, *, cancellation=None, **parameters",
    "Conversation.stream": "self, text, *, cancellation=None, **parameters",
    "Stream.close": "self",
    "Classification": "label, score, scores",
    "Entity": "label, text, score, start, end",
    "Grammar": "tensor",
    "Grammar.from_choices": "choices",
    "Grammar.from_regex": "pattern",
    "Grammar.from_json_schema": "schema, *, max_depth=4",
    "Grammar.read": "path",
    "Grammar.write": "self, path",
    "Grammar.matches": "self, text",
}
SPARK_0_2 = {
    "embed": "output='embedding'",
    "rerank": "query, output='score'",
    "classify": "text_pair=None, output='label'",
    "entities": "output='entities'",
}
"""The arguments that differ between these functions."""

SPARK_GENERATE = "frame, bundle, column, *, output='output', batch_size=16, **parameters"
PROPERTIES = ["Bundle.metadata", "Bundle.parameters", "Cancellation.cancelled"]
PROPERTIES += ["Stream.result"]  # Version 0.2.0
ERRORS = {
    "OnnxbakeError": [Exception],
    "BakeError": [onnxbake.OnnxbakeError],
    "BundleError": [onnxbake.OnnxbakeError],
    "InputError": [onnxbake.OnnxbakeError, ValueError],
    "CancelledError": [onnxbake.OnnxbakeError],
    "TruncationWarning": [UserWarning],
}

READING = """a-text; -i f; --input f; -i -; --format lines; --format jsonl; --format whole;
    --field f; --encoding cp1252; --context c; --context-file f; --context-field f"""
COMMANDS = {
    "build model -o a.onnx": """--output b.onnx; --task generate; --task question-answering;
        --task tokenize; --search contrib; --search loop; --tokenizer extensions; --precision int8;
        --precision int4; --no-shortlist; --no-speculation; --io both; --io text; --io bytes;
        --portable; --expose none; --expose seed,top_p; --set num_beams=2; --set typical_p=none;
        --preset p; --prefix p; --system s; --no-chat; --source-lang l; --target-lang l;
        --variant v; --revision r""",
    "run a.onnx": f"""{READING}; -o f; --output f; --json; --output-field f; --batch-size 3;
        --threads 1; --max-length 9; --max-new-tokens 9; --min-length 2; --min-new-tokens 2;
        --num-beams 2; --num-return-sequences 2; --no-repeat-ngram-size 2; --top-k 2;
        --temperature 0.5; --top-p 0.5; --min-p 0.5; --repetition-penalty 1.5;
        --length-penalty 0.5; --do-sample 1; --do-sample false; --seed 1; --forced-bos-token-id 1;
        --suppress-tokens 3,7; --eos-token-id 3,7; --stop a --stop b; --max-input-length 9;
        --apply-template 0; --max-answer-length 9; --handle-impossible-answer 1""",
    "inspect a.onnx": "--call; --language java; --language js",
    "verify a.onnx": f"{READING}; --model m",
}
READING_0_2 = """--format csv; --format tsv; --format json; --separator ,; --header-line 2;
    --query q; --query-file f; --query-field f; --text-pair t; --text-pair-file f;
    --text-pair-field f"""
CONSTRAINING = "--choices a,b; --regex r; --json-schema f; --grammar f"
GENERATING = "--threads" + COMMANDS["run a.onnx"].split("--threads")[1].split("; --max-answer")[0]
"""The flags of `run` from `--threads` to `--apply-template`."""

COMMANDS_0_2 = {
    "build model -o a.onnx": """--task embed; --task rerank; --task text-classification;
        --task token-classification; --with messages,stream --with grammar; --input-limit 9;
        --template-option a=1; --pooling cls; --pooling max; --pooling mean; --pooling lasttoken;
        --pooling mean_sqrt_len_tokens; --pooling weightedmean; --dimensions 8; --normalize;
        --prompt a=b; --adapter a; --tokenizer-from m""",
    "run a.onnx": f"{READING_0_2}; {CONSTRAINING}; --stream; --prompt p",
    "chat a.onnx": f"--system s; {GENERATING}; {CONSTRAINING}",
    "grammar --regex r -o f": "--output g; --regex s",
    "grammar --json-schema s -o f": "--json-schema t; --max-depth 2",
    "inspect a.onnx --language js": "--language python",
    "verify a.onnx": f"{READING_0_2}; --adapter a; --tokenizer-from m",
}


def assert_takes(function, released):
    """Each call that fits the `released` arguments fits `function`, with the same meaning."""
    then = inspect.signature(eval(f"lambda {' '.join(released.split())}: None")).parameters
    now = inspect.signature(function).parameters
    for name, parameter in then.items():
        assert (now[name].kind, now[name].default) == (parameter.kind, parameter.default), name
    positional = [name for name, it in then.items() if it.kind == it.POSITIONAL_OR_KEYWORD]
    assert list(now)[: len(positional)] == positional
    added = [parameter for name, parameter in now.items() if name not in then]
    assert [it.name for it in added if it.default is it.empty and it.kind != it.VAR_KEYWORD] == []


def test_the_released_names_are_public():
    names = [*CALLABLES, *CALLABLES_0_2, *ERRORS]
    assert {name.split(".")[0] for name in names} <= set(onnxbake.__all__)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [*CALLABLES.items(), *CALLABLES_0_2.items()],
    ids=[*CALLABLES, *(f"0.2 {name}" for name in CALLABLES_0_2)],
)
def test_a_released_function_takes_its_arguments(name, arguments):
    assert_takes(operator.attrgetter(name)(onnxbake), arguments)


def test_the_released_properties_fields_and_errors():
    assert all(isinstance(operator.attrgetter(name)(onnxbake), property) for name in PROPERTIES)
    assert dataclasses.is_dataclass(onnxbake.Result) and dataclasses.is_dataclass(onnxbake.Answer)
    assert all(map(dataclasses.is_dataclass, [onnxbake.Classification, onnxbake.Entity]))
    assert issubclass(onnxbake.Stream, Iterator)
    assert issubclass(onnxbake.Stream, AbstractContextManager)
    for name, bases in ERRORS.items():
        assert all(issubclass(getattr(onnxbake, name), base) for base in bases), name


def test_the_released_attributes_of_a_conversation():
    talk = onnxbake.Bundle(FILES["released-0.2-chat.onnx"], threads=1).conversation("Be brief.")
    assert (talk.messages, talk.last_result) == ([{"role": "system", "content": "Be brief."}], None)


@pytest.mark.spark
def test_the_released_spark_function():
    from onnxbake import spark

    assert "generate" in spark.__all__
    assert_takes(spark.generate, SPARK_GENERATE)
    for name, own in SPARK_0_2.items():
        assert name in spark.__all__
        arguments = f"frame, bundle, column, *, {own}, batch_size=128, **parameters"
        assert_takes(getattr(spark, name), arguments)


@pytest.mark.parametrize(
    ("command", "flags"),
    [*COMMANDS.items(), *COMMANDS_0_2.items()],
    ids=[*COMMANDS, *(f"0.2 {command}" for command in COMMANDS_0_2)],
)
def test_each_released_flag_is_read(command, flags):
    plain = parse_arguments(shlex.split(command))
    for flag in flags.split(";"):
        assert parse_arguments(shlex.split(f"{command} {flag}")) != plain, flag


def test_the_command_is_installed(capsys):
    assert metadata.entry_points(group="console_scripts")["onnxbake"].load() is main
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"onnxbake {metadata.version('onnxbake')}\n"


def test_the_build_script_is_the_build_command():
    script = Path(__file__).parents[2] / "scripts" / "build_bundle.py"
    usage = subprocess.check_output([sys.executable, script, "--help"], text=True, timeout=60)
    assert usage.startswith("usage: onnxbake build")
