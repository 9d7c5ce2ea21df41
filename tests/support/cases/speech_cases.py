"""The cases of `transcribe` that every wrapper must pass, in speech.json.

A case has a `name`, a `bundle`, its `parameters`, and whether it `streams`. Its audio is the file
`wav` or, without one, the float32 values in the file `samples`. With both, the second is what the
first decodes to. It then has a `transcript` with the fields of `Transcript`, or an `error` as in
cases.json. A stream also has the `positions` that it has reached at each segment.
"""

import dataclasses
import json
import warnings

import numpy as np

import onnxbake
from onnxbake.speech.audio import read_audio
from tests.support.checkpoints.tiny_whisper import make_whisper
from tests.support.inputs import wav_files
from tests.support.inputs.sounds import tones

BUNDLE = "whisper.onnx"
_CALLS = {
    "a language": (tones(1.5), {"language": "german", "translate": 1}),
    "timestamps": (tones(1.5, seed=2), {"timestamps": 1}),
    "beams": (tones(1.5, seed=3), {"num_beams": 3, "length_penalty": 0.5}),
    "a cut text": (tones(1.5), {"max_new_tokens": 2}),
    "several windows": (tones(7), {"language": "es", "no_speech_threshold": 1.0}),
    "two channels": (tones(3, rate=8000).repeat(2), {"sampling_rate": 8000, "channels": 2}),
    "silence": (np.zeros(50_000, np.float32), {}),
    "bad language": (tones(1), {"language": "klingon"}),
    "bad scale": (tones(1) * 32768, {}),
    "bad channels": (tones(1)[:-1], {"channels": 2}),
}


def outcome(bundle, audio, parameters, streams):
    try:
        with warnings.catch_warnings(action="ignore", category=onnxbake.TruncationWarning):
            if streams:
                stream = bundle.transcribe_stream(audio, **parameters)
                return {"positions": [stream.position for _ in stream], "transcript": stream.result}
            return {"transcript": bundle.transcribe(audio, **parameters)}
    except onnxbake.InputError as error:
        return {"error": str(error)}


def write(bundles):
    bundle = bundles.bake("whisper", (make_whisper, "whisper"), {"features": "stream"})
    (bundles.folder / "speech").mkdir(exist_ok=True)
    tones(3).tofile(bundles.folder / "speech.f32")  # The calls that `inspect` prints read this.
    cases = []

    def add(name, audio, files, parameters, streams=False):
        about = {"name": name, "bundle": BUNDLE, "parameters": parameters, "streams": streams}
        for key, content in files.items():
            about[key] = f"speech/{len(cases)}.{key}"
            (bundles.folder / about[key]).write_bytes(content)
        cases.append(about | outcome(bundle, audio, parameters, streams))

    for name, (file, *_) in wav_files.readable().items():
        add(name, file, {"wav": file, "samples": read_audio(file)[0].tobytes()}, {})
    for name, (file, _) in wav_files.refused().items():
        add(f"bad file: {name}", file, {"wav": file}, {})
    for name, (samples, parameters) in _CALLS.items():
        add(name, samples, {"samples": samples.tobytes()}, parameters)
        add(f"{name}, streamed", samples, {"samples": samples.tobytes()}, parameters, streams=True)

    wrong = [case["name"] for case in cases if ("error" in case) != ("bad" in case["name"])]
    assert not wrong, f"only the bad calls may fail, and they must: {wrong}"
    assert any(len(set(case.get("positions", []))) > 2 for case in cases), "no stream pauses"
    (bundles.folder / "speech.json").write_text(json.dumps(cases, default=dataclasses.asdict))
