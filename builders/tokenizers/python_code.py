"""Finding what a tokenizer class does in Python, beyond the description that a bundle is made of.

A class that overrides a method of transformers' base class is refused, unless the method plays no
part in encoding or decoding, or that override has been read and is listed here. So a class that a
later transformers adds is refused until someone has read it.
"""

import inspect
import pickle
from collections.abc import Iterator
from typing import Any

from onnxbake.errors import BakeError

_IRRELEVANT_METHODS = {
    # These run while a tokenizer is loaded, and their effect is in its description.
    *("__init__", "_post_init", "from_pretrained", "_from_pretrained", "update_post_processor"),
    *("convert_to_native_format", "_eventually_correct_t5_max_length"),
    *("add_bos_token", "add_eos_token"),
    # These save or copy one.
    *("save_pretrained", "save_vocabulary", "can_save_slow_tokenizer"),
    *("__getstate__", "__setstate__"),
    # These are for padding, for labels, or for callers who put ids together themselves.
    *("pad", "_pad", "_switch_to_target_mode", "prepare_seq2seq_batch", "tokenize"),
    *("build_inputs_with_special_tokens", "create_token_type_ids_from_sequences"),
    "get_special_tokens_mask",
}
_DECODING_METHODS = {"decode", "_decode", "batch_decode", "convert_tokens_to_string"}
_DECODING_METHODS |= {"clean_up_tokenization"}
_HOOKS = {"_switch_to_input_mode"}
"""Methods that transformers 5 calls if they exist, though its base class lacks them."""


_ENCODE_PLUS = ("_encode_plus", "_batch_encode_plus")
_REVIEWED: dict[str, tuple[str, ...]] = {
    # Under 4.57, they only check the argument `is_split_into_words`.
    **dict.fromkeys(["Bart", "Blenderbot", "Bloom", "Cohere", "Deberta", "GPT2"], _ENCODE_PLUS),
    **dict.fromkeys(["LED", "Longformer", "Mvp", "Roberta"], _ENCODE_PLUS),
    # The same. `decode` drops the timestamps, which `source.py` describes, and an earlier text that
    # `<|startofprev|>` opens. A bundle never decodes its prompt.
    "Whisper": (*_ENCODE_PLUS, "decode", "_decode"),
    # The same, and `decode` differs only with the argument `truncate_before_pattern`.
    "CodeGen": (*_ENCODE_PLUS, "decode"),
    # It sets the template for the source language again, which the description already has.
    **dict.fromkeys(["MBart", "MBart50", "Nllb"], ("_switch_to_input_mode",)),
    # They differ only on a text with the fill token, which the graph refuses.
    "CodeLlama": ("encode_plus", "_encode_plus"),
}
"""By the short name of a class, the overrides that have been read and that a bundle can ignore."""

_DESCRIBED = ("MarianTokenizer", "M2M100Tokenizer")
"""The classes that are all Python, and whose code `marian.py` and `m2m_100.py` describe."""

_CURE = "use a checkpoint with another tokenizer"


def refuse_encoding_in_python(tokenizer: Any) -> None:
    """Refuse a tokenizer whose ids may depend on Python code, which a bundle cannot run."""
    name = type(tokenizer).__name__
    if name in _DESCRIBED:
        return
    if name.startswith("MistralCommon"):
        raise BakeError(
            f"transformers reads tekken.json with {name}, which is written in Python: bake where"
            " the package mistral-common is not installed, and it reads the other files"
        )
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise BakeError(f"{name} is written in Python, which a bundle cannot run: {_CURE}")
    changes = [
        change for method, change in _customizations(tokenizer) if method not in _DECODING_METHODS
    ]
    if changes:
        problem = f"{name} encodes with Python code of its own ({', '.join(changes)})"
        raise BakeError(f"{problem}, which a bundle cannot run: {_CURE}")


def refuse_decoding_in_python(tokenizer: Any) -> None:
    """Refuse a tokenizer whose decoded text may depend on Python code."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        return
    if changes := [
        change for method, change in _customizations(tokenizer) if method in _DECODING_METHODS
    ]:
        problem = f"{type(tokenizer).__name__} decodes with Python code of its own"
        raise BakeError(f"{problem} ({', '.join(changes)}), which a bundle cannot run: {_CURE}")


def fill_token_of(tokenizer: Any) -> str | None:
    """Code Llama's infilling token, or None for any other tokenizer."""
    is_code_llama = any(_short_name(cls) == "CodeLlama" for cls in type(tokenizer).__mro__)
    return str(tokenizer.fill_token) if is_code_llama and tokenizer.fill_token else None


def _customizations(tokenizer: Any) -> Iterator[tuple[str, str]]:
    """Each method or stage that differs from transformers' base class, and its name for a user."""
    from transformers import PreTrainedTokenizerFast as Base

    for cls in type(tokenizer).__mro__:
        if cls not in Base.__mro__:
            reviewed = {*_IRRELEVANT_METHODS, *_REVIEWED.get(_short_name(cls), ())}
            for method in sorted(_overrides(cls, Base) - reviewed):
                yield method, f"{cls.__name__}.{method}"
    backend = tokenizer.backend_tokenizer
    for owner in (tokenizer, backend):  # CLIP's tokenizer sets a function on the instance.
        for method in sorted(_overrides(owner, type(owner))):
            yield method, f"a replaced {method}"
    for stage in ("normalizer", "pre_tokenizer", "decoder"):
        try:
            pickle.dumps(getattr(backend, stage))
        except Exception:  # A stage that calls Python, as RoFormer's does, cannot be pickled.
            yield stage, f"a custom {stage}"


def _overrides(owner: object, base: type) -> set[str]:
    """The names of the functions and properties in `owner` that hide one of `base`."""
    return {
        name
        for name, value in vars(owner).items()
        if (inspect.isroutine(value) or isinstance(value, property))
        and (hasattr(base, name) or name in _HOOKS)
    }


def _short_name(cls: type) -> str:
    return cls.__name__.removesuffix("Fast").removesuffix("Tokenizer")
