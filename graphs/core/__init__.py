"""Builds ONNX graphs from Python that reads like NumPy, on top of onnxscript's `GraphBuilder`.

An operation on an `Array` computes nothing. It adds a node to the graph that is being traced:

    with model_graph("example") as graph:
        ids = add_input("ids", INT64, ["batch", "length"], "Token ids, padded with -1.")
        add_output("lengths", (ids >= 0).sum(1), ["batch"], "The tokens in each row.")
    model = to_proto(graph)

Start with `array`.

- `array` has `Array`, constants, and `op`, which calls any ONNX operator.
- `functions` has the counterparts of NumPy's functions, and `ragged` has helpers for spans and for
  rows of unequal length.
- `control` has branches and loops, and `checks` has assertions that run inside the graph.
- `trace` holds the graph that is being traced, and `builder` makes tracing fast.
- `signature` declares the graph's inputs and outputs, and `export` makes the `ModelProto`.
- `flow` finds which values of a finished graph depend on which.
- `optimizer` spares the runtime the changes that it would make to the graph at every load.
- `errors` has the exception for a feature that no graph implements.
"""
