"""`--source-lang` and `--target-lang`, for translation models.

mBART and NLLB have a special token for each language, such as `de_DE` or `deu_Latn`. M2M-100's
code `de` stands for the token `__de__`. Marian has only target languages, and reads them from a
prefix of the text, such as `>>deu<<`.
"""

import difflib
import re
from collections.abc import Collection, Mapping
from typing import Any

from onnxbake.builders.tokenizers.m2m_100 import is_m2m_100
from onnxbake.errors import BakeError

_CODE = re.compile(r"[a-z]{2,3}_[A-Z][A-Za-z]+")
_MARIAN_CODE = re.compile(r">>(.+)<<")
_CODES_SHOWN = 12


def set_source_language(tokenizer: Any, language: str | None) -> None:
    """Make the tokenizer put this language's code among the special tokens of each text."""
    if language is not None:
        _require_code(language, _language_codes(tokenizer), "--source-lang")
        tokenizer.src_lang = language


def target_settings(tokenizer: Any, language: str | None) -> dict[str, Any]:
    """The generation settings that make a model write this language."""
    if language is None:
        return {}
    matches = map(_MARIAN_CODE.fullmatch, tokenizer.get_vocab())
    if marian := [match[1] for match in matches if match]:
        return {"prefix": f">>{_require_code(language, marian, '--target-lang')}<< "}
    codes = _language_codes(tokenizer)
    token = codes[_require_code(language, codes, "--target-lang")]
    # The first mBART starts from the code. The other models start from EOS, and generate it.
    is_first_mbart = type(tokenizer).__name__.removesuffix("Fast") == "MBartTokenizer"
    return {"decoder_start_token_id" if is_first_mbart else "forced_bos_token_id": token}


def require_target(tokenizer: Any, start: int | None, settings: Mapping[str, Any]) -> None:
    """Refuse a model with language codes, if none is its start token or its forced first one.

    It would write in a language of its own choice.
    """
    codes = list(_language_codes(tokenizer).values())
    if codes and start not in codes and settings["forced_bos_token_id"] not in codes:
        raise BakeError(
            "the model is not told which language to write: bake with --target-lang, or, if it was"
            " tuned to need none or each call gives one, with --set forced_bos_token_id=none"
        )


def _language_codes(tokenizer: Any) -> dict[str, int]:
    """The token id of each language code of mBART, NLLB or M2M-100. Other tokenizers have none."""
    if is_m2m_100(tokenizer):
        return dict(sorted(tokenizer.lang_code_to_id.items()))
    if not hasattr(tokenizer, "src_lang"):
        return {}
    tokens = {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()}
    codes = sorted(filter(_CODE.fullmatch, tokens))
    return {code: tokenizer.convert_tokens_to_ids(code) for code in codes}


def _require_code(language: str, codes: Collection[str], flag: str) -> str:
    """Returns `language` if it is one of the codes. Otherwise the error suggests similar ones."""
    if not codes:
        raise BakeError(f"this tokenizer has no codes for {flag}: drop it")
    if language not in codes:
        same_start = [code for code in codes if code.startswith(language[:2].lower())]
        shown = same_start or difflib.get_close_matches(language, codes, _CODES_SHOWN, cutoff=0)
        cure = f"use one of its {len(codes)} codes, such as {', '.join(shown[:_CODES_SHOWN])}"
        raise BakeError(f"this tokenizer has no {flag} {language}: {cure}")
    return language
