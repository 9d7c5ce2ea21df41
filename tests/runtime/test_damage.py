"""A damaged file is refused before ONNX Runtime sees it, and only a write disables an open one."""

import os
import shutil
import tracemalloc
from pathlib import Path

import onnxruntime
import pytest

import onnxbake
from onnxbake.opening import open_file, session, wire
from onnxbake.scripts.cli import main
from tests.builders.writing.test_saving import DATA, NAME, SIZE, filled, store
from tests.support import RELEASED

OLD = RELEASED / "format_1"
AGAIN = "download or copy"


@pytest.fixture(params=[NAME, DATA])
def weights(request, tmp_path):
    """The file that holds the weights of the bundle `NAME` beside it."""
    store(tmp_path / NAME, filled(1), large=request.param == DATA)
    return tmp_path / request.param


@pytest.fixture
def no_runtime(monkeypatch):
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_: pytest.fail("it was loaded"))


def flip(path, at=SIZE):
    with path.open("r+b") as file:
        file.seek(at)
        (byte,) = file.read(1)
        file.seek(at)
        file.write(bytes([byte ^ 1]))
    touch(path)  # The file system's clock may be too coarse for a test's speed.


def touch(path):
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 10**9))


def values(bundle):
    return set(bundle._caller.run({}, None)["output_0"])


@pytest.mark.usefixtures("no_runtime")
@pytest.mark.parametrize("how", ["mapped", "copied"])
def test_a_flipped_bit_is_refused_anywhere(weights, how):
    for file in {weights, weights.with_name(NAME)}:
        size = file.stat().st_size
        for at in [*range(64, size, size // 20), *range(size - 200, size, 3)]:
            flip(file, at)
            with pytest.raises(onnxbake.BundleError, match=f"{file.name} .*is damaged.*{AGAIN}"):
                onnxbake.Bundle(weights.with_name(NAME), weights=how)
            flip(file, at)


def test_the_checksum_can_be_skipped(weights):
    flip(weights)
    assert len(values(onnxbake.Bundle(weights.with_name(NAME), checksum=False))) == 2


@pytest.mark.parametrize("command", ["inspect", "verify"])
def test_the_commands_check_it(weights, command, capsys, monkeypatch):
    monkeypatch.setattr("onnxbake.scripts.cli._prepare_process", lambda: None)
    flip(weights)
    assert main([command, str(weights.with_name(NAME))]) == 1
    assert "is damaged, as its checksum differs" in capsys.readouterr().err


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("is_filled", [False, True])
@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_an_unfinished_download_is_refused_unread(
    shelf, tmp_path, monkeypatch, request, is_released, is_filled, share
):
    whole = (OLD / "released-loop.onnx" if is_released else shelf.path()).read_bytes()
    start = whole[: int(len(whole) * share)]
    (tmp_path / NAME).write_bytes(start.ljust(len(whole) * is_filled, b"\0"))
    request.getfixturevalue("no_runtime")  # Only now, as the bake above needs the runtime.
    steps, varint = [], wire._varint
    monkeypatch.setattr(wire, "_varint", lambda *it: steps.append(1) or varint(*it))
    with pytest.raises(onnxbake.BundleError, match=f"damaged.*{AGAIN} it again"):
        onnxbake.Bundle(tmp_path / NAME, checksum=False)
    assert len(steps) < 50


def test_the_check_takes_constant_memory(tmp_path):
    store(tmp_path / NAME, [filled(number)[0] for number in range(32)])
    tracemalloc.start()
    try:
        onnxbake.Bundle(tmp_path / NAME)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / NAME).stat().st_size / 8


@pytest.mark.parametrize("checksum", [True, False])
def test_a_touch_costs_one_reading_and_a_write_is_refused(weights, checksum, monkeypatch):
    bundle = onnxbake.Bundle(weights.with_name(NAME), checksum=checksum)
    readings, crc32_of = [], open_file.crc32_of
    monkeypatch.setattr(open_file, "crc32_of", lambda *it: readings.append(1) or crc32_of(*it))
    touch(weights)
    assert values(bundle) == values(bundle) == {1} and len(readings) == 1
    flip(weights)
    for _ in range(2):
        with pytest.raises(onnxbake.BundleError, match="was written to while it was open"):
            values(bundle)
    assert len(readings) == 2


@pytest.mark.parametrize("name", ["released-answers.onnx", "released-pair.onnx.data"])
def test_a_released_bundle_outlives_a_touch_too(tmp_path, name):
    for file in {name, name.removesuffix(".data")}:
        shutil.copyfile(OLD / file, tmp_path / file)
    bundle = onnxbake.Bundle(tmp_path / name.removesuffix(".data"), threads=1)
    expected = bundle.answer("Who?", "Ann is here.")
    touch(tmp_path / name)
    assert bundle.answer("Who?", "Ann is here.") == expected
    flip(tmp_path / name, at=100)
    with pytest.raises(onnxbake.BundleError, match="was written to"):
        bundle.answer("Who?", "Ann is here.")


def test_a_write_during_a_call_gives_no_result(weights, monkeypatch):
    bundle, run = onnxbake.Bundle(weights.with_name(NAME)), onnxruntime.InferenceSession.run
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *it: flip(weights) or run(*it))
    with pytest.raises(onnxbake.BundleError, match="was written to"):
        values(bundle)


def test_a_file_that_is_replaced_between_its_check_and_its_loading(weights, monkeypatch):
    def load(*arguments, load=session.load):
        Path(shutil.copy(weights, weights.with_name("new"))).replace(weights)
        return load(*arguments)

    monkeypatch.setattr(session, "load", load)
    with pytest.raises(onnxbake.BundleError, match="was replaced while it was being opened"):
        onnxbake.Bundle(weights.with_name(NAME))


@pytest.mark.oldest
def test_copied_weights_need_no_file(tmp_path):
    store(tmp_path / NAME, filled(1))
    bundle = onnxbake.Bundle(tmp_path / NAME, weights="copied")
    (tmp_path / NAME).write_bytes(b"")
    assert values(bundle) == {1}


def test_a_data_file_is_guarded_even_if_copying_is_asked_for(tmp_path):
    store(tmp_path / NAME, filled(1), large=True)
    bundle = onnxbake.Bundle(tmp_path / NAME, weights="copied")
    flip(tmp_path / DATA)
    with pytest.raises(onnxbake.BundleError, match=f"{DATA} was written to"):
        values(bundle)


@pytest.mark.parametrize("option", [{"weights": "in place"}, {"checksum": None}], ids=str)
def test_a_bad_option_is_named(option):
    with pytest.raises(onnxbake.InputError, match=f"^{next(iter(option))} must be"):
        onnxbake.Bundle(OLD / "released-loop.onnx", **option)
