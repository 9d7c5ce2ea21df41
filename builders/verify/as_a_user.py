"""Loading a checkpoint as its user would, so that an oracle shares nothing with a bake."""

from typing import Any

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.errors import OnnxbakeError, one_line


def from_pretrained(kind: Any, checkpoint: Checkpoint, **options: object) -> Any:
    """`kind` is a class such as `AutoModel`. transformers finds and fetches the files itself."""
    where = {"revision": checkpoint.revision} if checkpoint.revision else {}
    try:
        return kind.from_pretrained(checkpoint.name, trust_remote_code=False, **where, **options)
    except Exception as error:  # transformers and the libraries under it raise many kinds.
        problem = f"{kind.__name__} cannot load {checkpoint.name} ({one_line(error)})"
        raise OnnxbakeError(f"{problem}: name the bundle's checkpoint with --model") from error


def users_tokenizer(checkpoint: Checkpoint, source_lang: str | None) -> Any:
    import transformers

    has_config = checkpoint.has("config.json") or (
        checkpoint.has("tokenizer_config.json")
        and "tokenizer_class" in checkpoint.json("tokenizer_config.json")
    )
    kind = transformers.AutoTokenizer if has_config else transformers.PreTrainedTokenizerFast
    return from_pretrained(kind, checkpoint, **({"src_lang": source_lang} if source_lang else {}))
