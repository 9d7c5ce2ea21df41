"""The three ways in which a `CrossEncoder` makes a score of its transformer's output."""

from collections.abc import Callable
from typing import TypeAlias

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.families import FAMILIES
from onnxbake.builders.tasks.encode.library_files import MODULES, LibraryFiles
from onnxbake.builders.tasks.encode.loading import EncoderBake
from onnxbake.builders.tasks.encode.modules import module_config, read_embedder
from onnxbake.errors import BakeError
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.encoder import Pooler
from onnxbake.graphs.description.transformer import Floats, Linear, Weight

_Scorer: TypeAlias = Callable[[Checkpoint, LibraryFiles, EncoderBake], Pooler]


def _by_own_head(checkpoint: Checkpoint, files: LibraryFiles, bake: EncoderBake) -> Pooler:
    if files.modules:
        raise UnsupportedError(f"the module {files.modules[0].kind} in {MODULES}")
    if len(bake.labels) != 1:
        problem = f"{checkpoint.name} has {len(bake.labels)} labels, and a reranker has one"
        raise BakeError(f"{problem}: bake it with --task text-classification, which takes pairs")
    return bake.sequence_head()


def _by_modules(checkpoint: Checkpoint, files: LibraryFiles, bake: EncoderBake) -> Pooler:
    """The modules are an embedder's, and the last of them writes the score."""
    embedder = read_embedder(checkpoint, files.modules, bake.encoder.width, output="scores")
    if embedder.size != 1:
        problem = f"{checkpoint.name} gives a pair {embedder.size} scores"
        raise BakeError(f"{problem}, and a reranker gives it one: use a checkpoint with one label")
    if not embedder.pools_prompt:
        raise UnsupportedError("a reranker whose Pooling has include_prompt off")
    return embedder.pooler


def _by_next_token(checkpoint: Checkpoint, files: LibraryFiles, bake: EncoderBake) -> Pooler:
    """The score is the logit of one token, such as "yes", less that of any other, such as "no".

    So one row stands in for the whole output layer.
    """
    model = FAMILIES[bake.config["model_type"]](bake.config, bake.weights)
    if model.logits_soft_cap is not None:
        raise UnsupportedError("a reranker with final_logit_softcapping in config.json")
    true, false = _answer_ids(checkpoint, files, bake)

    def read() -> Floats:
        rows = model.head.weight.read()
        return rows[[true]] if false is None else rows[[true]] - rows[[false]]

    row = Weight("logit_score", (1, bake.encoder.width), read)
    return Pooler(["lasttoken"], [Linear(row.scaled(model.output_scale))])


def _answer_ids(
    checkpoint: Checkpoint, files: LibraryFiles, bake: EncoderBake
) -> tuple[int, int | None]:
    if not files.exist:
        vocabulary = bake.source.reference.get_vocab()
        if "yes" not in vocabulary or "no" not in vocabulary:
            problem = f'the tokenizer of {checkpoint.name} has no tokens "yes" and "no"'
            raise BakeError(f"{problem}: save it as a CrossEncoder with a LogitScore module")
        return vocabulary["yes"], vocabulary["no"]
    if [module.kind for module in files.modules] != ["LogitScore"]:
        kinds = ", ".join(module.kind for module in files.modules) or "nothing"
        cure = "use a checkpoint with a LogitScore there"
        raise UnsupportedError(f"{kinds} after a model that generates, in {MODULES},", cure)
    keys = "true_token_id", "false_token_id"
    config, file = module_config(checkpoint, files.modules[0], keys, reads="causal_logits")
    true, false = map(config.get, keys)
    for token in (true,) if false is None else (true, false):
        if not isinstance(token, int) or not 0 <= token < bake.encoder.vocab_size:
            raise BakeError(
                f"{file} must have ids of the model's tokens, not {token!r}: correct it"
            )
    return config[keys[0]], false


SCORERS: dict[str, tuple[str | None, _Scorer]] = {
    "sequence-classification": ("ForSequenceClassification", _by_own_head),
    "feature-extraction": (None, _by_modules),
    "text-generation": ("ForCausalLM", _by_next_token),
}
"""By the library's `transformer_task`: how the name of the model's class ends, and its scorer."""
