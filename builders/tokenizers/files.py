"""Checks of a tokenizer's files, which name the one that is missing or damaged."""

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


def fetch_those_in_subfolders(checkpoint: Checkpoint) -> None:
    """`Checkpoint.find` has downloaded those at the top."""
    description = _description(checkpoint)
    wanted = [
        file
        for file in checkpoint.files()
        if file == description or any(fnmatch(file, pattern) for pattern in _TEMPLATES)
    ]
    checkpoint.fetch(wanted)


def require_a_vocabulary(checkpoint: Checkpoint) -> None:
    """Without its files, transformers 5 makes up an empty vocabulary."""
    patterns = [_description(checkpoint), *_VOCABULARIES]
    if not _found(checkpoint, patterns):
        checkpoint.path(" or ".join(patterns))


def require_those_of(kind: Any, checkpoint: Checkpoint) -> None:
    """The files that a tokenizer class reads must be there."""
    names = dict(getattr(kind, "vocab_files_names", {}))
    is_fast = hasattr(kind, "backend_tokenizer")
    if is_fast and _found(checkpoint, [_description(checkpoint), *_FOR_ANY_CLASS]):
        return
    if not settings_in(checkpoint, "tokenizer_config.json").get("separate_vocabs"):
        names.pop("target_vocab_file", None)  # Marian's.
    wanted = [name for key, name in names.items() if key not in _NOT_VOCABULARIES]
    missing = " and ".join(name for name in wanted if not checkpoint.has(name))
    if missing or (is_fast and not wanted):
        either = " or ".join(filter(None, [_description(checkpoint) * is_fast, missing]))
        problem = f"{checkpoint.name} has no {either}, which {kind.__name__} reads"
        raise BakeError(f"{problem}: copy or download the whole checkpoint")


def refuse_damaged(checkpoint: Checkpoint) -> None:
    """Look for the cause of a failure to load, in the files that transformers reads."""
    description = _description(checkpoint)
    vocabularies = [description] if checkpoint.has(description) else [*_VOCABULARIES, "merges.txt"]
    for file in _found(checkpoint, [*_SETTINGS, *_TEMPLATES, *vocabularies]):
        if file.endswith((".model", ".spm")):
            _check_sentencepiece(checkpoint, file)
        else:
            _check_text(checkpoint, file)
        if file.endswith(".json"):
            checkpoint.json(file)
    if checkpoint.has(description):
        try:
            tokenizers.Tokenizer.from_file(str(checkpoint.path(description)))
        except Exception as error:  # The library raises no narrower kind.
            raise BakeError(
                f"tokenizers {version('tokenizers')} cannot load the tokenizer in"
                f" {checkpoint.path(description)} ({one_line(error)}): restore the file, or upgrade"
                " tokenizers if a later version wrote it"
            ) from error


def refuse_misread(tokenizer: Any, checkpoint: Checkpoint) -> None:
    """transformers loads some faulty files without a word."""
    if checkpoint.has(_description(checkpoint)):
        return
    for file in _found(checkpoint, tokenizer.vocab_files_names.values()):
        if file.endswith(".txt"):  # A byte order mark would become part of the first token.
            _check_text(checkpoint, file)
    own = tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys()
    if len(own) <= 1:  # A vocabulary that transformers 5 makes up may have a word mark.
        found = ", ".join(_found(checkpoint, _VOCABULARIES))
        problem = f"{type(tokenizer).__name__} finds no vocabulary in {found} of {checkpoint.name}"
        raise BakeError(f"{problem}: add its tokenizer.json, or correct the tokenizer_class")


def _description(checkpoint: Checkpoint) -> str:
    """tokenizer.json, unless the checkpoint has one such file for each version of transformers."""
    choices = settings_in(checkpoint, "tokenizer_config.json").get("fast_tokenizer_files")
    if not choices:
        return "tokenizer.json"
    from transformers.tokenization_utils_base import get_fast_tokenizer_file

    return str(get_fast_tokenizer_file(choices))


def _found(checkpoint: Checkpoint, patterns: Iterable[str]) -> list[str]:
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
