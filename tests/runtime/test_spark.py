"""`onnxbake.spark`, on two executor processes. pyspark is imported late: most runs lack it."""

import gc
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import onnxbake
from onnxbake.builders.writing import save
from tests.support.cases.streaming_bundles import bundle_of, path_of
from tests.support.inputs.texts import PROSE

pytestmark = pytest.mark.spark

TEXTS = [*PROSE[:20], "", "é 😀 明天", "a\0b", PROSE[0]]
ENCODED = ["é 😀 明天 Ada", "", PROSE[0], " ".join(PROSE[:5])]
SHORT = {"max_new_tokens": 8}
_SETTINGS = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.cores.max": 2,
    "spark.scheduler.minRegisteredResourcesRatio": 1,
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": False,
    "spark.ui.showConsoleProgress": False,
    "spark.task.maxFailures": 1,
    "spark.sql.execution.arrow.maxRecordsPerBatch": 40,
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    import pyspark
    from pyspark.sql import SparkSession

    home = tmp_path_factory.mktemp("spark")  # Workers write into Spark's home.
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_DIRS", str(home / "local files"))
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.config(map=_SETTINGS).getOrCreate() as session:
            yield session


@pytest.fixture
def generate():
    from onnxbake.spark import generate

    return generate


@pytest.fixture
def table(spark):
    """The columns `id` and `text`, made in the JVM. A text may be None or bytes."""

    def make(texts, partitions=2):
        encoded = [text.encode() if isinstance(text, str) else text for text in texts]
        items = ", ".join("null" if text is None else f"X'{text.hex()}'" for text in encoded)
        ids = spark.range(len(texts), numPartitions=partitions)
        return ids.selectExpr("id", f"string(array({items})[id]) as text")

    return make


def collected(frame, *columns):
    rows = sorted(frame.select("id", *columns).collect())
    return [row[1] if len(columns) == 1 else row[1:] for row in rows]


def test_a_bundle_with_features_runs_as_a_plain_one(generate, table, shelf):
    found = generate(table(TEXTS[:4]), path_of(shelf, "chat-int8"), "text", **SHORT)
    assert collected(found, "output") == bundle_of(shelf, "chat-int8").generate(TEXTS[:4], **SHORT)


def test_two_executors_give_what_bundle_gives(generate, table, shelf):
    options = {"num_beams": 3, "no_repeat_ngram_size": 2, "suppress_tokens": [5, 6], **SHORT}
    found = generate(table(TEXTS), shelf.path(), "text", batch_size=5, **options)
    place = "java_method('java.lang.System', 'getProperty', 'user.dir') as place"
    outputs, places = zip(*collected(found.selectExpr("*", place), "output", "place"), strict=True)
    assert list(outputs) == shelf.bundle().generate(TEXTS, **options)
    assert {Path(place).name for place in places} == {"0", "1"}  # Each executor's own folder.


def test_a_worker_opens_one_session_with_the_cores_of_its_task(generate, table, shelf):
    from pyspark.sql.functions import pandas_udf

    metadata = shelf.bundle().metadata  # A worker also keeps the bundle of an earlier test.

    @pandas_udf("array<int>")
    def threads_of_sessions(ids):
        opened = [item for item in gc.get_objects() if type(item) is onnxbake.Bundle]
        ours = [b._session for b in opened if b.metadata == metadata]
        return ids.map(lambda _: [s.get_session_options().intra_op_num_threads for s in ours])

    generate(table(TEXTS, 4), shelf.path(), "text", **SHORT).collect()
    found = table(TEXTS).withColumn("threads", threads_of_sessions("id"))
    assert collected(found, "threads") == [[1]] * len(TEXTS)


@pytest.mark.parametrize(("partitions", "batch_size"), [(1, 1), (5, 16)])
def test_a_seed_gives_the_same_under_any_partitioning(
    generate, table, shelf, partitions, batch_size
):
    options = {"temperature": 1.5, "top_p": 0.9, "seed": 3, "num_return_sequences": 2, **SHORT}
    texts = table(TEXTS * 2, partitions)
    found = generate(texts, shelf.path(), "text", batch_size=batch_size, **options)
    expected = shelf.bundle().generate(TEXTS * 2, **options)
    assert collected(found, "output") == expected
    assert any(first != second for first, second in expected)


@pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")
@pytest.mark.parametrize("returns", [1, 2])
def test_null_bad_and_long_rows(generate, table, shelf, returns):
    options = {"max_input_length": 12, "num_beams": 2, "num_return_sequences": returns, **SHORT}
    texts = ["a", None, b"caf\xe9", "l" * 20_000, "a b " * 20, *[None] * 5]
    frame = table(texts).selectExpr("id", "if(id = 9, repeat('a ', 600000), text) as text")
    found = generate(frame, shelf.path(), "text", output="new", **options)
    short, null, invalid, run, long, *nulls, huge = collected(
        found, "new", "new_truncated", "new_error"
    )
    expected = shelf.bundle().generate([texts[0], texts[4]], **options)
    assert [short, long] == [(expected[0], False, None), (expected[1], True, None)]
    assert {null, *nulls} == {(None, None, None)}
    assert invalid[:2] == run[:2] == (None, None)
    assert "not valid UTF-8" in invalid[2] and "at most 16 KiB" in run[2] and "1 MiB" in huge[2]


def test_other_columns_are_untouched(generate, table, shelf):
    others = ["map(id, array(null, 1.5)) as `a.b`", "make_ym_interval(1, 2) as twin", "id as twin"]
    others += ["parse_json('[1]')", "if(id = 0, null, 9007199254740993)", "string(X'ff')"]
    frame = table(["a", "b"], 3).selectExpr("struct(text) as nested", *others)
    found = generate(frame, shelf.path(), "nested.text", output="my.text", **SHORT)
    assert found.schema[:-3] == frame.schema
    assert found.columns[-3:] == ["my.text", "my.text_truncated", "my.text_error"]
    before, after = (f.selectExpr("hex(string(struct(*)))").collect() for f in (frame, found))
    assert all(b[0].startswith(a[0][:-2]) for a, b in zip(before, after, strict=True))


def test_the_model_runs_once_for_a_row(generate, table, shelf, capsys):
    frame = table(TEXTS)
    found = generate(frame, shelf.path(), frame.text.substr(1, 9), **SHORT)
    found.where("output_error is null and not output_truncated").select("output").explain()
    assert capsys.readouterr().out.count("EvalPython") == 1


def test_each_frame_keeps_the_bundle_that_it_was_given(generate, table, shelf, tmp_path):
    """Two pairs of one name, the second written over the first, both gone before the job runs."""
    path = tmp_path / "my modèl 明.onnx"
    frames, expected = [], []
    for variant in ("t5", "gpt2"):
        path.with_suffix(".onnx.data").unlink(missing_ok=True)  # A bake would take another name.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(save, "_ONE_FILE_LIMIT", 0)
            onnxbake.bake(shelf.checkpoint(variant), path)
        assert path.with_suffix(".onnx.data").exists()
        frames.append(generate(table(TEXTS[-4:]), path, "text", **SHORT))
        expected.append(onnxbake.Bundle(path).generate(TEXTS[-4:], **SHORT))
    shutil.rmtree(tmp_path)
    assert [collected(frame, "output") for frame in frames] == expected
    assert expected[0] != expected[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_beams": 0}, "num_beams must be from 1 to 64"),
        ({"beams": 2}, "beams is not a parameter"),
        ({"min_new_tokens": 9, "max_new_tokens": 8}, "min_new_tokens"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"column": "txet"}, "txet is a missing or ambiguous column: choose among id, text"),
        ({"column": "id"}, "the column id holds bigint: choose a string column"),
        ({"output": "TEXT"}, "the column text exists already"),
        ({"output": "old"}, "the column old_error exists already"),
        ({"output": ""}, "output must be the name"),
        ({"bundle": "missing.onnx"}, "missing.onnx is not a file"),
    ],
)
def test_mistakes_fail_on_the_driver(generate, table, shelf, arguments, message):
    frame = table(["a"]).selectExpr("*", "1 as old_error")
    with pytest.raises(onnxbake.OnnxbakeError, match=message):
        generate(frame, **{"bundle": shelf.path(), "column": "text"} | arguments)


def test_a_column_is_no_parameter(generate, table, shelf):
    frame = table(["a"])
    with pytest.raises(onnxbake.InputError, match="seed cannot be a column"):
        generate(frame, shelf.path(), "text", seed=frame.id)


def test_another_task_is_refused(generate, table, shelf):
    with pytest.raises(onnxbake.BundleError, match="is tokenize: give a bundle of the task gen"):
        generate(table(["a"]), shelf.path(task="tokenize"), "text")


@pytest.fixture
def added(table, shelf):
    """Calls a function on `ENCODED`, and returns the new columns of the rows that have results.

    The column `other` is null in the first row.
    """

    def run(name, task, **arguments):
        import onnxbake.spark

        frame = table([*ENCODED, None, b"caf\xe9"], 1)
        frame = frame.selectExpr("*", "if(id = 0, null, 'Who?') as other")
        path = shelf.encoder_path("bert", task)
        found = getattr(onnxbake.spark, name)(frame, path, "text", output="new", **arguments)
        *rows, null, invalid = collected(found, *found.columns[3:])
        assert set(null) == set(invalid[:-1]) == {None} and "not valid UTF-8" in invalid[-1]
        return rows

    return run


@pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")
def test_embeddings(added, shelf):
    options = {"prompt": "query", "max_input_length": 24}
    vectors, truncated, errors = zip(*added("embed", "embed", **options), strict=True)
    expected = shelf.encoder_bundle("bert", "embed").embed(ENCODED, **options)
    np.testing.assert_allclose(vectors, expected, atol=1e-6)
    assert (truncated[1], truncated[-1], set(errors)) == (False, True, {None})


@pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")
def test_reranking_with_a_column_or_with_one_query(added, shelf):
    from pyspark.sql.functions import lit

    expected = pytest.approx(shelf.encoder_bundle("bert", "rerank").rerank("Who?", ENCODED[1:]))
    no_query, *rows = added("rerank", "rerank", query="other")
    assert no_query == (None, None, None) and [row[0] for row in rows] == expected
    assert [row[0] for row in added("rerank", "rerank", query=lit("Who?"))[1:]] == expected
    with pytest.raises(onnxbake.InputError, match=r"Who is a missing .* as lit\("):
        added("rerank", "rerank", query="Who")


@pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")
def test_labels_of_texts_and_of_pairs(added, shelf):
    bundle = shelf.encoder_bundle("bert", "text-classification")
    expected = bundle.classify(ENCODED, ["", "Who?", "Who?", "Who?"])
    assert [row[:3] for row in added("classify", "text-classification", text_pair="other")] == [
        (it.label, pytest.approx(it.score), pytest.approx(it.scores)) for it in expected
    ]


@pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")
def test_labels_that_the_call_gives(added, shelf):
    task, given = "zero-shot-classification", {"labels": ["a", "明天"], "multi_label": True}
    expected = shelf.encoder_bundle("bert", task).classify(ENCODED, **given)
    assert [row[:3] for row in added("classify", task, **given)] == [
        (it.label, pytest.approx(it.score), pytest.approx(it.scores)) for it in expected
    ]
    with pytest.raises(onnxbake.BundleError, match="or call classify with labels"):
        added("classify", task)


def test_entities(added, shelf):
    expected = shelf.encoder_bundle("bert", "token-classification").entities(ENCODED)
    found = [[it.asDict() for it in row[0]] for row in added("entities", "token-classification")]
    assert found == [[pytest.approx(vars(it)) for it in row] for row in expected]
    assert found[0] and found[1] == []


def test_without_the_extra_the_import_gives_the_command():
    code = "import sys; sys.modules['pandas'] = None; import onnxbake.spark"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stderr.endswith("needs pandas: run `pip install 'pyspark[sql]>=4.0'`\n")


def test_an_incomplete_answer_is_an_error_of_its_row(generate, table, shelf):
    path, options = (
        path_of(shelf, "chat-int8"),
        {"choices": ["late and broken"], "max_new_tokens": 2},
    )
    ((output, error),) = collected(
        generate(table(["a"]), path, "text", **options), "output", "output_error"
    )
    ((result,),) = onnxbake.Bundle(path).run("a", **options)
    assert output is None and "limit of 2 tokens" in error and repr(result.output) in error


def test_copies_of_a_text_draw_independently(generate, table, shelf):
    options = {"top_k": 0, "temperature": 9.0, "min_new_tokens": 12, "max_new_tokens": 12}
    found = generate(table(["a"] * 6, 1), shelf.path(), "text", **options)
    assert len(set(collected(found, "output"))) == 6
