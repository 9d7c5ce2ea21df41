"""Building a bundle that embeds texts, as `SentenceTransformer.encode` does."""

from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.embed.static import StaticBake
from onnxbake.builders.tasks.encode.library_files import MODULES, LibraryFiles
from onnxbake.builders.tasks.encode.loading import EncoderBake
from onnxbake.builders.tasks.encode.modules import Embedder, read_embedder
from onnxbake.builders.tasks.encode.prompts import Prompts
from onnxbake.builders.tasks.task import Task
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError, warn
from onnxbake.graphs.description.encoder import Encoder, Normalize, Pooler, PoolingMode, Truncate
from onnxbake.graphs.tasks.encode.embed import trace_embedding
from onnxbake.graphs.tasks.encode.prompts import Framing, Prefixes

_USUAL_PROMPTS = ("query", "document")
"""sentence-transformers accepts these names for every checkpoint."""


def build(checkpoint: Checkpoint, options: Options, task: Task) -> dict[str, Any]:
    """Trace the graph, and return the task's part of the metadata."""
    files = LibraryFiles(checkpoint, "SentenceTransformer")
    if files.exist and options.pooling:
        raise BakeError(f"{checkpoint.name} says how to pool, in {MODULES}: drop --pooling")
    prompts = Prompts.read(files, options, _USUAL_PROMPTS)
    bake: StaticBake | EncoderBake
    framing: Framing
    if files.is_static:
        bake = StaticBake(files, options, task)
        embedder, framing = bake.embedder(checkpoint), bake.bags(prompts.by_number)
    else:
        bake = EncoderBake(files.model, options, task, class_ending=None)
        if files.exist:
            embedder = read_embedder(checkpoint, files.modules, bake.encoder.width)
        else:
            embedder = _plain_embedder(bake.encoder, options.pooling)
        files.configure(bake.source)
        framing = prompts.framing(files, bake.source, options, {"text": "user"})
    embedder = _finished(embedder, options, files.settings.get("truncate_dim"))

    length = bake.max_length(files.max_seq_length)
    reader = bake.reader(
        {"max_input_length": length, "prompt": prompts.default}, allows_fixed_scales=True
    )
    # In a chat template, the library pools a prompt whatever `include_prompt` says.
    skips = not embedder.pools_prompt and isinstance(framing, Prefixes)
    unpooled = [_token_count(bake.source, text) for text in prompts.by_number if skips]
    trace_embedding(reader, embedder.pooler, list(prompts.by_name), framing, unpooled)
    metadata = bake.metadata(reader)
    names = "pooling", "normalize", "dimensions", "prompts", "chat"
    metadata["options"] |= {name: getattr(options, name) for name in names}
    return metadata | {
        "dimensions": embedder.size,
        "pooling": embedder.pooler.modes,
        "prompts": prompts.by_name,
        "static_library": bake.library if isinstance(bake, StaticBake) else None,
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


def _token_count(source: SourceTokenizer, prompt: str) -> int:
    """Return how many tokens of an input sentence-transformers takes to be the prompt's."""
    ids = source.encode(prompt) if prompt else []
    return len(ids) - (bool(ids) and ids[-1] in source.reference.all_special_ids)
