"""What a benchmark needs from a library. Each imports its library late, to be measured alone."""

import json
from collections.abc import Callable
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


Generate: TypeAlias = Callable[..., list[Output]]
"""Takes a list of texts, and parameters by their names in transformers."""


class Rival(Protocol):
    def supports(self, has_encoder: bool, precision: str) -> bool: ...

    def convert(self, model: str, precision: str, folder: Path) -> None:
        """Fill the empty `folder` with all that `load` needs."""

    def loader(self, threads: int) -> Callable[[Path], Generate]:
        """Imports the library. The result opens a folder, and is what is timed."""


def save_prompting(model: str, folder: Path) -> None:
    """For a library that leaves the template and the checkpoint's defaults to its caller."""
    import transformers

    tokenizer, template = transformers.AutoTokenizer.from_pretrained(model), "{}"
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": template}]
        template = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    config = transformers.GenerationConfig.from_pretrained(model).to_diff_dict()
    defaults = {name: config[name] for name in _SETTINGS if config.get(name) is not None}
    (folder / "prompting.json").write_text(json.dumps([template, defaults]))
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))


def read_prompting(folder: Path) -> tuple[str, dict[str, Any]]:
    """The template, with `{}` for the text, and the defaults."""
    template, defaults = json.loads((folder / "prompting.json").read_text())
    return template, defaults
