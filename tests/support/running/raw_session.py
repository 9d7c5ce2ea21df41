"""Helpers to test the graph on a whole batch, which `Bundle` would cut into smaller ones."""

from unittest import mock

from onnxbake import tensors
from onnxbake.calling import batch_rule
from onnxbake.opening.session import failed_check, open_session, run_options

in_one_batch = mock.patch.object(batch_rule, "split", lambda lengths, _: [range(len(lengths))])
"""In a test with this decorator, `Bundle` gives each list to the graph whole."""


def run_raw(path, ready=None, **values):
    """Returns the outputs by name, given values by input name. A failed check raises its error."""
    return run_session(open_session(path, threads=1)[0], ready or {}, **values)


def run_session(session, ready, **values):
    """As `run_raw`, on an open session. `ready` holds inputs that are tensors already."""
    feeds = {}
    for item in session.get_inputs():
        if item.name in ready:
            feeds[item.name] = ready[item.name]
        elif item.name not in values:
            feeds[item.name] = tensors.empty(item.type, len(item.shape))
        else:
            given = tensors.as_list(values[item.name])
            feeds[item.name] = tensors.to_tensor(item.name, given, item.type)
    names = [item.name for item in session.get_outputs()]
    try:
        return dict(zip(names, session.run(names, feeds, run_options()), strict=True))
    except Exception as error:
        raise failed_check(error) or error from None
