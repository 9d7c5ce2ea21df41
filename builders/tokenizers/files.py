"""Checks a tokenizer's files, so that an error can name the one that is missing or damaged."""

import codecs
from collections.abc import Iterable
from fnmatch import fnmatch
from importlib.metadata import version
from typing import Any

import sentencepiece
import tokenizers

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tokenizers.declared import CONFIG_FILES, settings_in
from onnxbake.errors import BakeError, one_line

_VOCABULARIES = ("*.model", "*.spm", "vocab.txt", "vocab.json", "tekken.json")
_SETTINGS = (*CONFIG_FILES, "special_tokens_map.json", "added_tokens.json")
_TEMPLATES = ("chat_template.jinja", "additional_chat_templates/*.jinja")
_FOR_ANY_CLASS = ("tokenizer.model", "tiktoken.model", "tekken.json")
"""Without a tokenizer.json, transformers 5 converts one of these, whatever the class asks for."""


_NOT_VOCABULARIES = ("tokenizer_file", "tokenizer_config_file")


def fetch_from_subfolders(checkpoint: Checkpoint) -> None:
    """Download the tokenizer's files in subfolders, which `Checkpoint.find` leaves out."""
    tokenizer_json = _tokenizer_json(checkpoint)
    wanted = [
        file
        for file in checkpoint.files()
        if file == tokenizer_json or any(fnmatch(file, pattern) for pattern in _TEMPLATES)
    ]
    checkpoint.fetch(wanted)


def require_a_vocabulary(checkpoint: Checkpoint) -> None:
    """Refuse a checkpoint with no vocabulary file, for which transformers 5 would make one up."""
    patterns = [_tokenizer_json(checkpoint), *_VOCABULARIES]
    if not _matching_files(checkpoint, patterns):
        raise BakeError(
            f"{checkpoint.name} has no {' or '.join(patterns)}: name a model that has its tokenizer"
            " with --tokenizer-from, or copy or download the whole checkpoint"
        )


def require_class_files(tokenizer_class: Any, checkpoint: Checkpoint) -> None:
    """Refuse a checkpoint that lacks a file which this tokenizer class reads."""
    names = dict(getattr(tokenizer_class, "vocab_files_names", {}))
    is_fast = hasattr(tokenizer_class, "backend_tokenizer")
    if is_fast and _matching_files(checkpoint, [_tokenizer_json(checkpoint), *_FOR_ANY_CLASS]):
        return
    if not settings_in(checkpoint, "tokenizer_config.json").get("separate_vocabs"):
        names.pop("target_vocab_file", None)  # Marian reads it only with that setting.
    wanted = [name for key, name in names.items() if key not in _NOT_VOCABULARIES]
    missing = " and ".join(name for name in wanted if not checkpoint.has(name))
    if missing or (is_fast and not wanted):
        tokenizer_json = _tokenizer_json(checkpoint) if is_fast else ""
        either = " or ".join(filter(None, [tokenizer_json, missing]))
        problem = f"{checkpoint.name} has no {either}, which {tokenizer_class.__name__} reads"
        raise BakeError(f"{problem}: copy or download the whole checkpoint")


def refuse_damaged(checkpoint: Checkpoint) -> None:
    """After a failure to load, raise an error that names the damaged file, if there is one."""
    tokenizer_json = _tokenizer_json(checkpoint)
    vocabularies = (
        [tokenizer_json] if checkpoint.has(tokenizer_json) else [*_VOCABULARIES, "merges.txt"]
    )
    for file in _matching_files(checkpoint, [*_SETTINGS, *_TEMPLATES, *vocabularies]):
        if file.endswith((".model", ".spm")):
            _check_sentencepiece(checkpoint, file)
        else:
            _check_text(checkpoint, file)
        if file.endswith(".json"):
            checkpoint.json(file)
    if checkpoint.has(tokenizer_json):
        try:
            tokenizers.Tokenizer.from_file(str(checkpoint.path(tokenizer_json)))
        except Exception as error:  # The library raises no narrower kind.
            raise BakeError(
                f"tokenizers {version('tokenizers')} cannot load the tokenizer in"
                f" {checkpoint.path(tokenizer_json)} ({one_line(error)}): restore the file, or"
                " upgrade tokenizers if a later version wrote it"
            ) from error


def refuse_misread(tokenizer: Any, checkpoint: Checkpoint) -> None:
    """Refuse the faulty files that transformers loads without an error, but reads wrongly."""
    if checkpoint.has(_tokenizer_json(checkpoint)):
        return
    for file in _matching_files(checkpoint, tokenizer.vocab_files_names.values()):
        if file.endswith(".txt"):  # A byte order mark would become part of the first token.
            _check_text(checkpoint, file)
    model_tokens = tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys()
    if len(model_tokens) <= 1:  # A vocabulary that transformers 5 makes up may hold "▁" alone.
        refuse_damaged(checkpoint)
        found = ", ".join(_matching_files(checkpoint, _VOCABULARIES))
        problem = f"{type(tokenizer).__name__} finds no vocabulary in {found} of {checkpoint.name}"
        raise BakeError(f"{problem}: add its tokenizer.json, or correct the tokenizer_class")


def _tokenizer_json(checkpoint: Checkpoint) -> str:
    """The name of the tokenizer.json to read. `fast_tokenizer_files` may list one per version."""
    choices = settings_in(checkpoint, "tokenizer_config.json").get("fast_tokenizer_files")
    if not choices:
        return "tokenizer.json"
    from transformers.tokenization_utils_base import get_fast_tokenizer_file

    return str(get_fast_tokenizer_file(choices))


def _matching_files(checkpoint: Checkpoint, patterns: Iterable[str]) -> list[str]:
    paths = (path for pattern in patterns for path in sorted(checkpoint.folder.glob(pattern)))
    return [path.relative_to(checkpoint.folder).as_posix() for path in paths]


def _check_text(checkpoint: Checkpoint, file: str) -> None:
    path = checkpoint.path(file)
    data = path.read_bytes()
    if data.startswith(codecs.BOM_UTF8):
        problem = f"{path} starts with a byte order mark, which transformers does not skip"
        raise BakeError(f"{problem}: save it as UTF-8 without one")
    try:
        data.decode()
    except UnicodeDecodeError as error:
        raise BakeError(f"{path} is not UTF-8 (at byte {error.start}): save it as UTF-8") from error


def _check_sentencepiece(checkpoint: Checkpoint, file: str) -> None:
    path = checkpoint.path(file)
    data = path.read_bytes()
    if data.isascii() and data.partition(b"\n")[0].rstrip().endswith(b" 0"):
        return  # tiktoken's format, a token and its rank on each line, has the same suffix.
    try:
        sentencepiece.SentencePieceProcessor(model_proto=data)
    except RuntimeError as error:
        problem = f"{path} is not a whole SentencePiece model"
        raise BakeError(f"{problem}: copy or download it again") from error
