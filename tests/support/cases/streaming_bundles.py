"""The tiny bundles with features that the tests of the wrapper and of the commands share."""

import onnxruntime

from tests.support.cases.stream_cases import BUNDLES


def path_of(shelf, name):
    variant, options = BUNDLES[name]
    return shelf.path(variant, search="loop", **options)


def bundle_of(shelf, name):
    variant, options = BUNDLES[name]
    return shelf.bundle(variant, search="loop", **options)


def record_calls(monkeypatch):
    """Returns a list that gets the inputs and the outputs, by name, of each call from now on."""
    calls, run = [], onnxruntime.InferenceSession.run

    def recorded(session, names, inputs, options):
        outputs = run(session, names, inputs, options)
        calls.append((inputs, dict(zip(names, outputs, strict=True))))
        return outputs

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", recorded)
    return calls
