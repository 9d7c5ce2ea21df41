"""Runs under emulation, and holds the sessions of a `Machine`.

It reads pickled requests, each the name of a function here and its arguments, and answers each
with the pickled result or error.
"""

import os
import pickle
import platform
import sys
from types import SimpleNamespace

import onnxruntime

_sessions = {}


def describe():
    return onnxruntime.__version__, platform.machine()


def load(key, model, settings, calls):
    """Opens a session, and returns its inputs, its outputs and its metadata."""
    options = onnxruntime.SessionOptions()
    # Threads that spin would take the emulator's time from those that work.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    for name, value in settings.items():
        setattr(options, name, type(getattr(options, name))(value))
    for name, arguments in calls:
        getattr(options, name)(*arguments)
    session = _sessions[key] = onnxruntime.InferenceSession(model, options)
    inputs, outputs = (
        [SimpleNamespace(name=it.name, type=it.type, shape=it.shape) for it in values]
        for values in (session.get_inputs(), session.get_outputs())
    )
    return inputs, outputs, session.get_modelmeta().custom_metadata_map


def run(key, names, feeds):
    quiet = onnxruntime.RunOptions()
    quiet.log_severity_level = 4
    return _sessions[key].run(names, feeds, quiet)


def main():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a library prints may get among the answers.
    functions = {function.__name__: function for function in (describe, load, run)}
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = functions[name](*arguments)
        except Exception as error:
            answer = RuntimeError(str(error))
        pickle.dump(answer, answers)
        answers.flush()
    os._exit(0)  # Freeing the sessions one by one would take seconds.


if __name__ == "__main__":
    main()
