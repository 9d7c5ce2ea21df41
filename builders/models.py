"""The `Model` that a checkpoint holds."""

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.families import FAMILIES, architectures, family_for, refuse_altered
from onnxbake.builders.options import Options
from onnxbake.builders.weights import Weights
from onnxbake.errors import BakeError
from onnxbake.graphs.model import Model
from onnxbake.graphs.transformer.models import as_model


def load_model(checkpoint: Checkpoint, options: Options) -> Model:
    config = checkpoint.json("config.json")
    if (family := family_for(config)) is None:
        found = f"{', '.join(architectures(config))} (model_type {config.get('model_type')})"
        cure = f"use a checkpoint that generates text, of the type {', '.join(FAMILIES)}"
        raise BakeError(f"the architecture {found.lstrip()} is not supported: {cure}")
    refuse_altered(config)
    weights = Weights(checkpoint)
    transformer = family(config, weights)
    weights.check()
    return as_model(transformer, options.layers)
