"""Writes a Whisper checkpoint as whisper.cpp's file, with the matrices that it quantizes at q8_0.

whisper.cpp's own converter and quantizer are in its repository, and no package installs them.
"""

import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

_MAGIC = 0x67676D6C
_MOSTLY_Q8_0 = 2007  # Thousands count the version of the quantized layouts.
_RENAMED = [
    ("model.", ""),
    ("layers", "blocks"),
    ("embed_positions.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
    ("final_layer_norm", "mlp_ln"),
    ("attn_layer_norm", "attn_ln"),
    ("encoder.layer_norm", "encoder.ln_post"),
    ("decoder.layer_norm", "decoder.ln"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    *(("q_proj", "query"), ("k_proj", "key"), ("v_proj", "value"), ("out_proj", "out")),
    *(("fc1", "mlp.0"), ("fc2", "mlp.2")),
]
"""Parts of transformers' names of weights, and what replaces them, in this order."""


def write_ggml(model: str, path: Path) -> None:
    import transformers
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    network = transformers.WhisperForConditionalGeneration.from_pretrained(model).float()
    processor, config = transformers.WhisperProcessor.from_pretrained(model), network.config
    encoder = config.d_model, config.encoder_attention_heads, config.encoder_layers
    decoder = config.d_model, config.decoder_attention_heads, config.decoder_layers
    filters = processor.feature_extractor.mel_filters.T.astype(np.float32)
    tokens = processor.tokenizer.convert_ids_to_tokens(list(range(config.eos_token_id)))
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    with path.open("wb") as file:
        _write_integers(file, _MAGIC, config.vocab_size, config.max_source_positions, *encoder)
        _write_integers(file, config.max_target_positions, *decoder, len(filters), _MOSTLY_Q8_0)
        _write_integers(file, *filters.shape)
        file.write(filters.tobytes())
        _write_integers(file, len(tokens))
        for token in tokens:
            _write_integers(file, len(token))
            file.write(bytes(byte_of[character] for character in token))
        for name, parameter in network.named_parameters():  # A tied matrix is listed once.
            for old, new in _RENAMED:
                name = name.replace(old, new)
            _write_tensor(file, name, parameter.detach().numpy())


def _write_tensor(file: BinaryIO, name: str, values: Any) -> None:
    import gguf

    types = gguf.GGMLQuantizationType
    if "conv" in name and name.endswith("bias"):
        kind, values = types.F32, values[:, None]
    elif "conv" in name:
        kind = types.F16
    else:
        kind = types.Q8_0 if values.ndim == 2 and "positional" not in name else types.F32
    _write_integers(file, values.ndim, len(name), kind, *reversed(values.shape))
    file.write(name.encode() + gguf.quantize(values, kind).tobytes())


def _write_integers(file: BinaryIO, *values: int) -> None:
    file.write(struct.pack(f"<{len(values)}i", *values))
