"""Building a bundle that embeds texts, as `SentenceTransformer.encode` does."""

from collections.abc import Mapping
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.embed.modules import Embedder, read_embedder
from onnxbake.builders.tasks.encode.library_files import MODULES, LibraryFiles
from onnxbake.builders.tasks.encode.loading import EncoderBake
from onnxbake.builders.tasks.task import Task
from onnxbake.builders.tasks.values import is_text
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError, warn
from onnxbake.graphs.description.encoder import Encoder, Normalize, Pooler, PoolingMode, Truncate
from onnxbake.graphs.limits import STOP_BYTES
from onnxbake.graphs.tasks.encode.embed import Prompt, trace_embedding

_USUAL_PROMPTS = {"query": "", "document": ""}
"""sentence-transformers accepts these names for every checkpoint."""


def build(checkpoint: Checkpoint, options: Options, task: Task) -> dict[str, Any]:
    """Trace the graph, and return the task's part of the metadata."""
    files = LibraryFiles(checkpoint, "SentenceTransformer")
    bake = EncoderBake(checkpoint, options, task, class_ending=None)
    if not files.exist:
        if bake.source.reference.chat_template and options.chat:
            raise BakeError(
                "sentence-transformers would put each text in the tokenizer's chat template, which"
                " is not supported: to embed each text as it is, bake with --no-chat"
            )
        embedder = _plain_embedder(bake.encoder, options.pooling)
    elif options.pooling:
        raise BakeError(f"{checkpoint.name} says how to pool, in {MODULES}: drop --pooling")
    else:
        embedder = read_embedder(checkpoint, files.modules, bake.encoder.width)
    embedder = _finished(embedder, options, files.settings.get("truncate_dim"))

    files.configure(bake.source)
    texts = _prompt_texts(files, options.prompts or {})
    default = files.settings.get("default_prompt_name")
    length = bake.max_length(files.max_seq_length)
    reader = bake.reader(
        {"max_input_length": length, "prompt": [default] if default else []},
        allows_fixed_scales=True,
    )
    prompts = {
        name: Prompt(text, 0 if embedder.pools_prompt else _token_count(bake.source, text))
        for name, text in texts.items()
    }
    trace_embedding(reader, embedder.pooler, prompts)
    metadata = bake.metadata(reader)
    names = "pooling", "normalize", "dimensions", "prompts"
    metadata["options"] |= {name: getattr(options, name) for name in names}
    return metadata | {
        "dimensions": embedder.size,
        "pooling": embedder.pooler.modes,
        "prompts": texts,
    }


def _plain_embedder(encoder: Encoder, mode: PoolingMode | None) -> Embedder:
    if mode is None:
        mode = "lasttoken" if encoder.is_causal else "mean"
        cause = f"the checkpoint has no {MODULES}, which would say how it was trained to pool"
        warn(f"{cause}: --pooling {mode} is assumed")
    return Embedder(Pooler([mode], []), encoder.width)


def _finished(embedder: Embedder, options: Options, own_dimensions: object) -> Embedder:
    """Add what `encode` does for `truncate_dim` and then for `normalize_embeddings`."""
    size = own_dimensions if options.dimensions is None else options.dimensions
    if size is not None:
        if not isinstance(size, int) or not 1 <= size <= embedder.size:
            raise BakeError(f"--dimensions must be from 1 to {embedder.size}, not {size!r}")
        embedder = embedder.then([Truncate(size)], size)
    return embedder.then([Normalize()]) if options.normalize else embedder


def _prompt_texts(files: LibraryFiles, chosen: Mapping[str, str]) -> dict[str, str]:
    texts = _USUAL_PROMPTS | files.prompts | dict(chosen)
    for name, text in texts.items():
        if not (is_text(name) and 0 < len(name.encode()) <= STOP_BYTES and is_text(text)):
            allowed = f"a name of 1 to {STOP_BYTES} bytes, and a text in valid UTF-8"
            raise BakeError(f"a prompt must have {allowed}, not {name!a:.80} and {text!a:.80}")
    return texts


def _token_count(source: SourceTokenizer, prompt: str) -> int:
    """Return how many tokens of an input sentence-transformers takes to be the prompt's."""
    ids = source.encode(prompt) if prompt else []
    return len(ids) - (bool(ids) and ids[-1] in source.reference.all_special_ids)
