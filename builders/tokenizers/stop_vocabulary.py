"""The bytes of each token, in which transformers looks for stop strings."""

from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.graphs.text.stop import StopVocabulary
from onnxbake.graphs.tokenizer.byte_level import ALPHABET
from onnxbake.graphs.tokenizer.description import steps

_BYTE_OF_LETTER = {letter: byte for byte, letter in enumerate(ALPHABET)}
_BYTE_OF_TOKEN = {f"<0x{byte:02X}>": byte for byte in range(256)}


def stop_vocabulary(
    source: SourceTokenizer, *, keeps_trailing_spaces: bool = False
) -> StopVocabulary:
    """The bytes of each token, and the ids that decoding skips.

    A token's bytes are what it adds to the decoded text when it follows a word, so a leading space
    is kept. A token that is only a part of a character would decode to U+FFFD, so byte-level and
    byte-fallback tokens are converted to bytes directly.

    Marian and M2M-100 strip the end of a text, so their token for a lone space has no bytes. With
    `keeps_trailing_spaces`, another word follows each token, which prevents that.
    """
    description, (tokens, skipped) = source.describe()
    tokenizer = source.reference
    decoders = {step["type"] for step in steps(description["decoder"])}
    word_tokens = tokenizer.tokenize("abcdef")
    word_text = tokenizer.convert_tokens_to_string(word_tokens)
    next_tokens = word_tokens if keeps_trailing_spaces else []
    next_text = tokenizer.convert_tokens_to_string(word_tokens + next_tokens)[len(word_text) :]

    def as_bytes(token: str) -> bytes:
        if "ByteLevel" in decoders and _BYTE_OF_LETTER.keys() >= set(token):
            return bytes(map(_BYTE_OF_LETTER.__getitem__, token))
        if "ByteFallback" in decoders and token in _BYTE_OF_TOKEN:
            return bytes([_BYTE_OF_TOKEN[token]])
        text = str(tokenizer.convert_tokens_to_string([*word_tokens, token, *next_tokens]))
        return text.removeprefix(word_text).removesuffix(next_text).encode()

    return StopVocabulary([as_bytes(token) for token in tokens], skipped)
