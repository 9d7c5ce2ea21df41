"""Makes tiny random checkpoints for question answering, and questions and contexts for them."""

import random
from collections import Counter

import pytest
import tokenizers
import torch
import transformers

from tests.support.checkpoints.trained import train_sentencepiece, write_json
from tests.support.inputs.texts import PROSE, generated_texts

WINDOW = 48
"""The number of tokens that these models read at once."""

_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
_BERT = _SIZES | {"intermediate_size": 40, "max_position_embeddings": WINDOW}
_ROBERTA = _BERT | {"max_position_embeddings": WINDOW + 2, "type_vocab_size": 1}
_DISTIL = _SIZES | {"hidden_dim": 40, "max_position_embeddings": WINDOW, "activation": "relu"}
DEBERTA = _BERT | {"relative_attention": True, "pos_att_type": "p2c|c2p", "position_buckets": 8}
DEBERTA |= {"position_biased_input": False, "share_att_key": True, "norm_rel_ebd": "layer_norm"}
_WORDS = " ".join(PROSE).split()
_CASES = ["café", "CAFÉ", "Café", "мост", "Мост", "МОСТ", "the", "The", "THE", "😀", "明天"]


def _word_pieces(folder, lowercase):
    letters = sorted(set("".join(_WORDS + _CASES)) - {"😀"})
    common = [word for word, _ in Counter(_WORDS).most_common(100)]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *common, *_CASES[:6]]
    pieces += [f"##{piece}" for piece in [*letters, "ing", "ed", "er", "es", "tion"]]
    (folder / "vocab.txt").write_text("\n".join(dict.fromkeys(pieces)), "utf-8")
    return {"do_lower_case": lowercase}


def _byte_pairs(folder):
    """With a prefix space, the first token of each window keeps its space in its offsets."""
    tokenizer, specials = tokenizers.ByteLevelBPETokenizer(), ["<s>", "<pad>", "</s>", "<unk>"]
    options = {"vocab_size": 600, "special_tokens": [*specials, "<mask>"], "show_progress": False}
    tokenizer.train_from_iterator(PROSE, **options)
    tokenizer.save_model(str(folder))
    return {"add_prefix_space": True}


def _unigrams(folder):
    (folder / "sentencepiece.bpe.model").write_bytes(train_sentencepiece())
    return {}


def _deberta_pieces(folder):
    specials = {
        "pad_id": 0,
        "bos_id": 1,
        "eos_id": 2,
        "unk_id": 3,
        "user_defined_symbols": "[MASK]",
    }
    specials |= {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]"}
    (folder / "spm.model").write_bytes(train_sentencepiece(unk_piece="[UNK]", **specials))
    return {}


FAMILIES = {
    "bert": (_BERT, lambda folder: _word_pieces(folder, lowercase=False)),
    "distilbert": (_DISTIL, lambda folder: _word_pieces(folder, lowercase=True)),
    "roberta": (_ROBERTA, _byte_pairs),
    "xlm-roberta": (_ROBERTA, _unigrams),
    "deberta-v2": (DEBERTA, _deberta_pieces),
}


def random_model(folder, auto_class, family, sizes, write_tokenizer, max_length=WINDOW):
    """Writes the tokenizer into `folder`, and returns it with a model that is yet to be saved."""
    folder.mkdir(exist_ok=True)
    settings = write_tokenizer(folder) | {"model_max_length": max_length}
    write_json(folder / "tokenizer_config.json", settings)
    config = transformers.AutoConfig.for_model(family, **sizes)
    config.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    config.vocab_size = len(tokenizer)
    model = getattr(transformers, auto_class).from_config(config).requires_grad_(False)
    torch.manual_seed(0)
    for name, weight in sorted(model.named_parameters()):
        if "norm.weight" in name.lower():
            weight.uniform_(0.5, 1.5)
        else:
            weight.normal_(0, 1 if "_embeddings" in name else weight.shape[-1] ** -0.5 / 2)
    return model, tokenizer


def make_reader(folder, family):
    auto_class = "AutoModelForQuestionAnswering"
    model, tokenizer = random_model(folder, auto_class, family, *FAMILIES[family])
    # Move the CLS embedding along the head's weights, so that some questions have no answer.
    head = model.qa_outputs.weight.mul_(4)
    model.get_input_embeddings().weight[tokenizer.cls_token_id] += 3.5 * head.sum(0)
    model.save_pretrained(folder)


def generated_pairs(count, seed):
    """Returns random (question, context) pairs.

    A context is up to some tens of windows long. It is prose or a few words in several letter
    cases, sometimes with noise.
    """
    chance = random.Random(seed)
    noise = generated_texts(count, seed, extra=["[CLS]", "<s>", "<pad>", "[PAD]"])

    def context(number):
        words = chance.choices([_WORDS, _CASES][number % 2], k=chance.choice([1, 2, 8, 25, 70]))
        words.insert(chance.randint(0, len(words)), noise[number] * (number % 3 == 0))
        return chance.choice([" ", " ", "  ", "\n"]).join(words)

    questions = ["Who?", "the café?", "明天?", "a", "is it in the", " "]
    return [(chance.choice(questions), context(number)) for number in range(count)]


def approximately(answer):
    """Returns an `Answer` that equals any whose score differs only by floating-point error."""
    return type(answer)(**vars(answer) | {"score": pytest.approx(answer.score, 1e-3, 1e-6)})
