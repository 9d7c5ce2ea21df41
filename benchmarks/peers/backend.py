"""The interface that a benchmark needs from a library, whether ours or a peer."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

_SETTINGS = (
    *("num_beams", "length_penalty", "no_repeat_ngram_size"),
    *("min_length", "max_length", "forced_bos_token_id"),
)


class Output(NamedTuple):
    text: str
    ids: list[int]
    """The generated tokens, with EOS."""

    clock: Sequence[tuple[int, float]] = ()
    """Counts of tokens, each with the second at which it was reached, if the library can tell."""


Generate: TypeAlias = Callable[..., list[Output]]
"""A loaded model. It takes a list of texts, and parameters by their names in transformers."""


class Backend(Protocol):
    """A library that runs models.

    A peer imports its library inside the methods, so that the process which measures one peer does
    not hold the others.
    """

    def supports(self, has_encoder: bool, precision: str) -> bool: ...

    def convert(self, model: str, precision: str, folder: Path) -> None:
        """Fills the empty `folder` with every file that the library needs to run the model."""

    def loader(self, threads: int) -> Callable[[Path], Callable[..., Any]]:
        """Imports the library, and returns a function that loads a converted folder.

        The two steps are separate so that the load time leaves out the import.
        """


def save_prompting(model: str, folder: Path) -> None:
    """Saves the tokenizer, the chat template and the checkpoint's generation defaults.

    CTranslate2 and onnxruntime-genai need this, as they leave some of these to their caller.
    """
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    template = "{}"
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": template}]
        template = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    config = transformers.GenerationConfig.from_pretrained(model).to_diff_dict()
    defaults = {name: config[name] for name in _SETTINGS if config.get(name) is not None}
    (folder / "prompting.json").write_text(json.dumps([template, defaults]))
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))


def read_prompting(folder: Path) -> tuple[str, dict[str, Any]]:
    """Returns the saved template, with `{}` in place of the text, and the generation defaults."""
    template, defaults = json.loads((folder / "prompting.json").read_text())
    return template, defaults
