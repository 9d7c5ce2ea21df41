"""How bundles reach the disk: streamed into one file, or with a data file."""

import errno
import shutil
import warnings
import weakref
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
import pytest

import onnxbake
from onnxbake.builders.writing import save
from onnxbake.graphs.core import trace
from onnxbake.graphs.core.array import FLOAT, Array, op
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.description.transformer import Weight
from onnxbake.graphs.layers.initializers import encoded
from onnxbake.scripts.cli import main

METADATA = {"format": 1, "task": "tokenize", "versions": {"onnxbake": "0.3.0"}}
NAME = "my modèl 明.onnx"
DATA = f"{NAME}.data"
TEXTS = ["Hello, world.", "é 😀"]
SIZE = 2**16


def store(target, tensors, *, large=False, try_out=lambda _: None):
    """Save a model that returns `tensors`, as floats."""
    with trace.model_graph("test") as graph, pytest.MonkeyPatch.context() as patch:
        for number, tensor in enumerate(tensors):
            weight = Array(trace.builder().initializer(tensor, f"weight_{number}"))
            if weight.dtype == ir.DataType.INT4:
                weight = op.DequantizeLinear(weight, 1.0).declare(FLOAT, 1)
            add_output(f"output_{number}", op.Cast(weight, to=FLOAT), ["size"], "")
        if large:
            patch.setattr(save, "_ONE_FILE_LIMIT", 0)
        save.save(graph, METADATA, target, try_out)


def filled(value):
    return [ir.tensor(np.full(SIZE, value, np.float32))]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def baked_pair(shelf, tmp_path_factory):
    """A bundle with an external data file, in a folder that was renamed after the bake."""
    folder = tmp_path_factory.mktemp("pair")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(save, "_ONE_FILE_LIMIT", 0)
        patch.setattr(save.onnx_file, "SMALL", 1024)
        onnxbake.bake(shelf.checkpoint("t5"), folder / NAME)
    return folder.rename(folder.with_name("moved pàir")) / NAME


@pytest.fixture
def pair(tmp_path):
    store(tmp_path / NAME, filled(1), large=True)
    return tmp_path / NAME


@pytest.mark.oldest
def test_a_moved_pair_gives_what_one_file_gives(baked_pair, bundle):
    assert set(contents(baked_pair.parent)) == {NAME, DATA}
    moved = onnxbake.Bundle(baked_pair)
    assert (moved.metadata["external_data"], bundle.metadata["external_data"]) == (DATA, None)
    options = {"num_beams": 3, "max_new_tokens": 8}
    assert moved.run(TEXTS, **options) == bundle.run(TEXTS, **options)


def test_a_pair_is_valid_and_can_be_mapped(baked_pair):
    onnx.checker.check_model(baked_pair)
    values = ir.load(baked_pair).graph.initializers.values()
    outside = [v.const_value for v in values if isinstance(v.const_value, ir.ExternalTensor)]
    assert 0 < len(outside) < len(values)
    assert all(tensor.offset % 2**16 == 0 for tensor in outside)


def test_the_commands_know_the_data_file(baked_pair, capsys):
    before = contents(baked_pair.parent)
    assert main(["inspect", str(baked_pair)]) == 0
    assert f": {sum(map(len, before.values())) / 1e6:.1f} MB" in capsys.readouterr().out
    assert main(["run", str(baked_pair), "a", "-o", str(baked_pair.with_name(DATA))]) == 1
    assert contents(baked_pair.parent) == before


@pytest.mark.parametrize("large", [False, True])
def test_every_kind_of_tensor_is_kept_as_it_was_tried(tmp_path, large):
    numbers = np.arange(SIZE + 1) % 13 - 6
    source = tmp_path / "source.bin"
    numbers.astype(np.float16).tofile(source)

    def external(size):
        place = {"shape": ir.Shape([size]), "name": "x", "base_dir": tmp_path}
        return ir.ExternalTensor(source.name, 0, 2 * size, ir.DataType.FLOAT16, **place)

    tensors = [
        ir.tensor(numbers.astype(np.int8), ir.DataType.INT4),
        ir.tensor(numbers.astype(np.int8)),
        ir.serde.TensorProtoTensor(onnx.numpy_helper.from_array(numbers)),
        ir.LazyTensor(lambda: ir.tensor(numbers * 1.0), ir.DataType.DOUBLE, ir.Shape([SIZE + 1])),
        *map(external, [SIZE + 1, 3]),
    ]
    tried = []
    path = tmp_path / NAME

    def try_out(trial_path):
        tried.extend(onnxbake.Bundle(trial_path)._session.run(None, {}))

    store(path, tensors, large=large, try_out=try_out)
    source.unlink()
    assert set(contents(tmp_path)) == ({NAME, DATA} if large else {NAME})
    for found in (tried, onnxruntime.InferenceSession(path).run(None, {})):
        assert [x.tolist() for x in found] == [numbers.tolist()] * 5 + [numbers[:3].tolist()]


@pytest.mark.parametrize("large", [False, True])
def test_weights_are_read_once_and_one_at_a_time(tmp_path, large):
    arrays, alive = [], []

    def read():
        alive.append(sum(array() is not None for array in arrays))
        array = np.zeros(SIZE, np.float32)
        arrays.append(weakref.ref(array))
        return ir.Tensor(array)

    tensors = [ir.LazyTensor(read, FLOAT, ir.Shape([SIZE])) for _ in range(3)]
    store(tmp_path / NAME, tensors, large=large)
    assert alive == [0, 0, 0]


@pytest.mark.parametrize("large", [False, True])
def test_a_bundle_starts_with_its_checksum(tmp_path, large):
    store(tmp_path / NAME, filled(1) + filled(2), large=large)
    content = (tmp_path / NAME).read_bytes()
    value = f"crc32={zlib.crc32(content[64:]):08x} bytes={len(content):018}"
    assert content[:64] == b"\x08\x0a\x72\x3c\x0a\x11onnxbake_checksum\x12\x27" + value.encode()
    expected = f"{zlib.crc32((tmp_path / DATA).read_bytes()):08x}" if large else None
    assert onnxbake.Bundle(tmp_path / NAME).metadata.get("external_data_crc32") == expected


def of_another_bake(data):
    store(data.with_name("other.onnx"), filled(2), large=True)
    shutil.copy(data.with_name("other.onnx.data"), data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (Path.unlink, f"needs {DATA} beside it, which is missing"),
        (lambda data: data.write_bytes(data.read_bytes()[:-9]), f"{DATA} is cut short"),
        (of_another_bake, f"{DATA} is damaged, or belongs to another bake"),
    ],
)
def test_a_bad_data_file_is_named(pair, damage, message):
    damage(pair.with_name(DATA))
    with pytest.raises(onnxbake.BundleError, match=f"{message}.*: download or copy the two"):
        onnxbake.Bundle(pair)


@pytest.mark.parametrize("was_large", [False, True])
@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("failing", ["try-out", "rename"])
def test_a_failure_keeps_the_old_files(tmp_path, monkeypatch, was_large, large, failing):
    store(tmp_path / NAME, filled(1), large=was_large)
    before, rename = contents(tmp_path), Path.replace

    def fail(_):
        raise OSError(errno.EACCES, "in use")

    monkeypatch.setattr(Path, "replace", lambda a, b: fail(a) if b.name == NAME else rename(a, b))
    try_out = fail if failing == "try-out" else id
    with pytest.raises(onnxbake.BakeError, match=r"cannot write .*in use"):
        store(tmp_path / NAME, filled(2), large=large, try_out=try_out)
    assert contents(tmp_path) == before


def value_in(path):
    (value,) = set(onnxbake.Bundle(path)._session.run(None, {})[0])
    return value


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("keep", [Path.rename, shutil.copy])
def test_the_data_file_of_a_renamed_or_copied_bundle_is_kept(pair, large, keep):
    keep(pair, other := pair.with_name("other.onnx"))
    with warnings.catch_warnings(record=True, action="always") as caught:
        store(pair, filled(2), large=large)
    assert (value_in(other), value_in(pair)) == (1, 2)
    is_named = [f"{DATA} is left" in str(warning.message) for warning in caught]
    assert is_named == ([True] if large or keep is shutil.copy else [])


@pytest.mark.filterwarnings("ignore:.* is left, as a renamed")
def test_other_weights_get_another_name_and_equal_ones_share_a_file(pair):
    def name_for(value):
        store(pair, filled(value), large=True)
        assert value_in(pair) == value
        return onnxbake.Bundle(pair).metadata["external_data"]

    second = name_for(2)
    assert second == f"{NAME}.{zlib.crc32(pair.with_name(second).read_bytes()):08x}.data"
    assert [name_for(1), name_for(2)] == [DATA, second]
    assert set(contents(pair.parent)) == {NAME, DATA, second}
    pair.with_name(second).write_bytes(b"damaged")
    assert name_for(2) == second.replace(".data", "-2.data")


def test_a_link_to_a_data_file_in_another_folder_is_named(pair):
    (other := pair.with_name("other")).mkdir()
    (other / DATA).symlink_to(pair.with_name(DATA))
    with pytest.raises(onnxbake.BundleError, match="a link to another folder: put a copy"):
        onnxbake.Bundle(shutil.copy(pair, other))


def test_a_link_stays_a_link_and_the_data_lies_beside_its_target(shelf, tmp_path, monkeypatch):
    target, link = tmp_path / "store" / NAME, tmp_path / "link.onnx"
    target.parent.mkdir()
    target.touch(0o600)
    link.symlink_to(target)
    monkeypatch.setattr(save, "_ONE_FILE_LIMIT", 0)
    onnxbake.bake(shelf.checkpoint("t5"), link, task="tokenize")
    modes = {path.name: path.stat().st_mode & 0o777 for path in target.parent.iterdir()}
    assert link.is_symlink() and modes == {NAME: 0o600, DATA: 0o600}
    assert onnxbake.Bundle(link).tokenize(TEXTS[0])


def test_unusable_names_are_refused(shelf, tmp_path):
    with pytest.raises(onnxbake.BakeError, match="named like a file of another kind"):
        onnxbake.bake(shelf.checkpoint("t5"), tmp_path / DATA)
    with pytest.raises(onnxbake.BakeError, match="choose a path in valid UTF-8"):
        onnxbake.bake(shelf.checkpoint("t5"), tmp_path / "\udcff.onnx")


@pytest.mark.parametrize("large", [False, True])
def test_a_matrix_with_a_small_part_is_not_held_while_others_are_quantized(
    tmp_path, monkeypatch, large
):
    matrices, held = [], []

    def encode(values):
        held.append(sum(it() is not None for it in matrices))
        codes = values * 2
        matrices.append(weakref.ref(codes))
        return [codes, values[:32]]

    with trace.model_graph("test") as graph:
        for n in range(4):
            weight = Weight(f"weight_{n}", (SIZE,), partial(np.full, SIZE, n, np.float32))
            codes, scale = encoded(weight, encode, codes=(FLOAT, [SIZE]), scale=(FLOAT, [32]))
            add_output(f"output_{n}", codes * scale.max(), ["size"], "")
    if large:
        monkeypatch.setattr(save, "_ONE_FILE_LIMIT", 0)
    save.save(graph, METADATA, tmp_path / NAME, lambda _: None)
    assert held == [0, 0, 0, 0]
    outputs = onnxruntime.InferenceSession(tmp_path / NAME).run(None, {})
    assert [output[-1] for output in outputs] == [0, 2, 8, 18]
