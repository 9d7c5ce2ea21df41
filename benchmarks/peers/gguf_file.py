"""Writes a Llama checkpoint with SmolLM2's kind of tokenizer as a GGUF file at fp32.

llama.cpp's own converter is a script in its repository, which no package installs.
"""

import json
from pathlib import Path
from typing import Any


def write_gguf(model: str, path: Path) -> None:
    import gguf

    from benchmarks.peers.pytorch import pretrained

    network, tokenizer = pretrained(model)
    config = network.config
    writer = gguf.GGUFWriter(path, "llama")
    _add_config(writer, config)
    _add_tokenizer(writer, tokenizer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in network.named_parameters():  # A tied matrix is listed once.
        values = parameter.detach().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # transformers rotates the two halves of a head, and llama.cpp each pair of neighbours.
            halves = values.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            values = halves.transpose(0, 2, 1, 3).reshape(values.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_config(writer: Any, config: Any) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def _add_tokenizer(writer: Any, tokenizer: Any) -> None:
    import gguf

    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    ids, added = range(len(tokenizer)), tokenizer.added_tokens_decoder
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types([gguf.TokenType["CONTROL" if n in added else "NORMAL"] for n in ids])
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
