"""`--source-lang` and `--target-lang`. Each kind of tokenizer names a language its own way."""

import difflib
import re
import warnings
from collections.abc import Mapping
from typing import Any

from onnxbake.errors import BakeError

_CODE = re.compile(r"[a-z]{2,3}_[A-Z][A-Za-z]+")
_MARIAN_CODE = re.compile(r">>(.+)<<")
_SHOWN = 12


def set_source_language(tokenizer: Any, language: str | None) -> None:
    """The tokenizer then puts the language's code among a text's special tokens."""
    if language is not None:
        _known(language, _codes(tokenizer), "--source-lang")
        tokenizer.src_lang = language


def target_settings(tokenizer: Any, language: str | None) -> dict[str, Any]:
    """The generation settings that make a model write this language."""
    if language is None:
        return {}
    matches = map(_MARIAN_CODE.fullmatch, tokenizer.get_vocab())
    if marian := [match[1] for match in matches if match]:
        return {"prefix": f">>{_known(language, marian, '--target-lang')}<< "}
    token = tokenizer.convert_tokens_to_ids(_known(language, _codes(tokenizer), "--target-lang"))
    # The first mBART starts from the code. mBART-50 and NLLB start from EOS, and generate it.
    is_first_mbart = type(tokenizer).__name__.removesuffix("Fast") == "MBartTokenizer"
    return {"decoder_start_token_id" if is_first_mbart else "forced_bos_token_id": token}


def warn_without_target(tokenizer: Any, start: int | None, settings: Mapping[str, Any]) -> None:
    codes = tokenizer.convert_tokens_to_ids(_codes(tokenizer))
    if codes and start not in codes and settings["forced_bos_token_id"] not in codes:
        cure = "bake with --target-lang, or give forced_bos_token_id in each call"
        warnings.warn(f"the model is not told which language to write: {cure}", stacklevel=5)


def _codes(tokenizer: Any) -> list[str]:
    if not hasattr(tokenizer, "src_lang"):
        return []
    tokens = {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()}
    return sorted(filter(_CODE.fullmatch, tokens))


def _known(language: str, codes: list[str], flag: str) -> str:
    if not codes:
        raise BakeError(f"this tokenizer has no codes for {flag}: drop it")
    if language not in codes:
        alike = [code for code in codes if code.startswith(language[:2].lower())]
        shown = alike or difflib.get_close_matches(language, codes, _SHOWN, cutoff=0)
        cure = f"use one of its {len(codes)} codes, such as {', '.join(shown[:_SHOWN])}"
        raise BakeError(f"this tokenizer has no {flag} {language}: {cure}")
    return language
