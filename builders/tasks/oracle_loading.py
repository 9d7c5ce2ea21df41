"""Loading a checkpoint as its user would, so that an oracle shares nothing with a bake."""

from typing import Any

from onnxbake.builders.checkpoint.adapters.fine_tune import FineTune
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.newer_config import is_saved_by_newer, load_config
from onnxbake.builders.checkpoint.weight_files import lists_weights
from onnxbake.builders.tasks.peft_oracle import tuned_by_peft
from onnxbake.builders.tokenizers.declared import settings_in
from onnxbake.builders.tokenizers.newer_files import needs_generic_class, renamed_arguments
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
    """The tokenizer, as `AutoTokenizer` loads it. A lone tokenizer.json needs the generic class."""
    import transformers

    checkpoint = checkpoint.tokenizer_source
    settings = settings_in(checkpoint, "tokenizer_config.json")
    has_config = checkpoint.has("config.json") or "tokenizer_class" in settings
    is_generic = not has_config or needs_generic_class(checkpoint)
    kind = transformers.PreTrainedTokenizerFast if is_generic else transformers.AutoTokenizer
    options = renamed_arguments(checkpoint) | ({"src_lang": source_lang} if source_lang else {})
    return from_pretrained(kind, checkpoint, **options)


def users_model(checkpoint: Checkpoint, kind: str | None = None) -> tuple[Any, list[str]]:
    """The model at fp32, and any caveats about how it had to be loaded.

    `kind` names an auto class. The default is the one that generates text with this model.
    """
    try:
        import torch
    except ImportError:
        raise OnnxbakeError('this needs torch: run `pip install "torch>=2.6"`') from None
    import transformers

    if checkpoint.onnx_files() and not lists_weights(checkpoint):
        cure = "name the checkpoint that it was exported from with --model"
        raise OnnxbakeError(f"{checkpoint.name} has no weights for transformers: {cure}")
    if isinstance(checkpoint, FineTune):
        return tuned_by_peft(checkpoint, kind), []
    caveats = []
    if is_saved_by_newer(checkpoint.json("config.json")):
        config = load_config(checkpoint)
        caveats.append(
            f"A later transformers than {transformers.__version__} saved this checkpoint, so"
            " onnxbake translated its config. For an independent check, verify with that version."
        )
    else:
        config = from_pretrained(transformers.AutoConfig, checkpoint)
    auto_class = getattr(transformers, kind or _generating_class(config))
    options = {"config": config, "dtype": torch.float32}
    if getattr(config, "attn_logit_softcapping", None):  # SDPA would leave the soft cap out.
        options["attn_implementation"] = "eager"
    return from_pretrained(auto_class, checkpoint, **options), caveats


def readable_positions(model: Any) -> int:
    """The most tokens that an encoder can read. RoBERTa counts from just after its padding id."""
    tables = (it for name, it in model.named_modules() if name.endswith("position_embeddings"))
    padding = getattr(next(tables, None), "padding_idx", None)
    return int(model.config.max_position_embeddings - (0 if padding is None else padding + 1))


def _generating_class(config: Any) -> str:
    import transformers

    if config.is_encoder_decoder:
        return "AutoModelForSeq2SeqLM"
    has_own = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    return "AutoModelForCausalLM" if has_own else "AutoModelForImageTextToText"
