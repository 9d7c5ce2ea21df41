"""Loading a checkpoint's model: through one of our families, or from an export of Optimum's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from onnxbake.builders.calibration.measure import calibrated
from onnxbake.builders.checkpoint.config import name_architecture, read_config
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.weight_files import lists_weights, weight_files
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import family_for
from onnxbake.builders.families.shared_keys import refuse_altered
from onnxbake.builders.optimum import exporter
from onnxbake.builders.optimum.architectures import is_exportable
from onnxbake.builders.optimum.source import EXPORT_AGAIN, load_export
from onnxbake.builders.optimum.variants import choose, variants
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.refusals import USE_A_FAMILY, refuse_other_models
from onnxbake.builders.tasks.task import Task
from onnxbake.errors import BakeError, warn
from onnxbake.graphs import limits
from onnxbake.graphs.description.transformer import Transformer, with_name_prefix
from onnxbake.graphs.layers.choice import layers_for
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.model import Model
from onnxbake.graphs.models.transformer.models import as_model

_CUSTOM_GENERATE = "custom_generate/generate.py"


class Loaded(NamedTuple):
    model: Model
    metadata: dict[str, Any]
    input_limit: int = limits.INPUT_TOKENS
    """The default of `--input-limit`."""

    transformer: Transformer | None = None
    layers: Layers | None = None
    """What the model is made of. An export has neither."""


def load_model(checkpoint: Checkpoint, options: Options, task: Task) -> Loaded:
    """The model, and what the metadata says about its weights.

    A family of ours is preferred. An export that the checkpoint already has is used if `--variant`
    names it or if there are no weights. Any other architecture is exported during the bake.
    """
    config = read_config(checkpoint)
    family = family_for(config)
    if family is None:
        refuse_other_models(config, task)
    # An export beside the weights may be stale or quantized, so it is used only on request.
    has_weights = lists_weights if family is None else weight_files
    if options.variant or (not has_weights(checkpoint) and variants(checkpoint.onnx_files())):
        return _from_export(checkpoint, config, options)
    refuse_altered(config)
    if _CUSTOM_GENERATE in checkpoint.files():
        cause = f"{_CUSTOM_GENERATE} is the checkpoint's own code, which is never run"
        warn(f"{cause}: the bundle searches as transformers does")
    if family is None:
        exporter.refuse_unexportable(config, USE_A_FAMILY)
        _refuse_precision(checkpoint, options)
        return _from_export(exporter.export(checkpoint, name_architecture(config)), config, options)
    transformer, layers = load_transformer(checkpoint, options, options.precision)
    metadata = {"precision": options.precision, "variant": None, "shortlist": layers.shortlist}
    input_limit = limits.INPUT_TOKENS if transformer.encoder else limits.PROMPT_TOKENS
    return Loaded(as_model(transformer, layers), metadata, input_limit, transformer, layers)


def load_transformer(
    checkpoint: Checkpoint, options: Options, precision: str, prefix: str = ""
) -> tuple[Transformer, Layers]:
    """The description of a checkpoint that has a family, and its calibrated layers at `precision`.

    A second model in one bundle needs a `prefix`, which starts the name of each of its weights.
    """
    config, weights = read_config(checkpoint), Weights(checkpoint)
    family = family_for(config)
    assert family is not None
    transformer = with_name_prefix(family(config, weights), prefix)
    weights.check()
    # A shortlist needs more precise rows than those that pick it, which portable int4 lacks.
    shortlist = options.shortlist and not (precision == "int4" and options.portable)
    layers = layers_for(precision, portable=options.portable, shortlist=shortlist)
    return transformer, calibrated(layers, transformer, checkpoint, options)


def _from_export(export: Checkpoint, config: Mapping[str, Any], options: Options) -> Loaded:
    _refuse_precision(export, options)
    choices, has_encoder = variants(export.onnx_files()), bool(config.get("is_encoder_decoder"))
    files = choose(export.name, choices, options.variant, has_encoder)
    cure = _cure_for_export(export, config)
    model, precision = load_export(export, files, config, portable=options.portable, cure=cure)
    return Loaded(model, {"precision": precision, "variant": files.variant, "shortlist": False})


def _cure_for_export(export: Checkpoint, config: Mapping[str, Any]) -> str:
    """What to do about an export whose graphs cannot be used."""
    if family_for(config):
        has_weights = lists_weights(export)
        return "drop --variant" if has_weights else "bake the checkpoint that it was exported from"
    return EXPORT_AGAIN if is_exportable(config) else USE_A_FAMILY


def _refuse_precision(checkpoint: Checkpoint, options: Options) -> None:
    if options.precision != "fp32":
        existing = list(variants(checkpoint.onnx_files()))
        other = f", and pick with --variant among {', '.join(existing)}" if existing[1:] else ""
        cause = "an export of Optimum's keeps the weights that it has"
        raise BakeError(f"{cause}: drop --precision{other}")
