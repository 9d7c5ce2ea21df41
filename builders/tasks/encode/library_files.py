"""The files that sentence-transformers adds to a checkpoint: its list of modules, and its settings.

Nothing that these files name is imported. A module is known by its name, or else refused.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from tokenizers import normalizers

from onnxbake.builders.checkpoint.config import architectures, name_architecture, read_config
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.values import is_text
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.encoder import Activation

MODULES, SETTINGS = "modules.json", "config_sentence_transformers.json"

_TRANSFORMER_CONFIGS = tuple(
    f"sentence_{name}_config.json"
    for name in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
)
_USUAL_OUTPUTS = {
    "SentenceTransformer": ("feature-extraction", "last_hidden_state", "token_embeddings"),
    "CrossEncoder": ("sequence-classification", "logits", "scores"),
}
"""The transformer's task, the output that is taken from it, and the name that this is given."""

_FOLDER_NAME = re.compile(r"(\w[\w.-]*)?")
_ACTIVATIONS = {
    "Identity": "linear",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "ReLU": "relu",
    "GELU": "gelu",
    "SiLU": "silu",
}


@dataclass(frozen=True)
class Module:
    """An entry of modules.json. `kind` is the name of its class, such as "Pooling"."""

    kind: str
    path: str


def library_class(checkpoint: Checkpoint) -> str | None:
    """Return the class that saved the checkpoint, such as "CrossEncoder", if the library did."""
    if not checkpoint.fetched(MODULES):
        return None
    return str(_settings(checkpoint).get("model_type", "SentenceTransformer"))


def refuse_other_classes(checkpoint: Checkpoint) -> None:
    """Refuse what the library saved as a kind of model that no task takes."""
    found = library_class(checkpoint)
    if found == "CrossEncoder":
        config = read_config(checkpoint)
        names = architectures(config)
        if not names or not all(name.endswith("ForSequenceClassification") for name in names):
            raise BakeError(
                f"{checkpoint.name} is a reranker, a CrossEncoder with {name_architecture(config)},"
                " and one that scores without a classification head is not supported: use a"
                " reranker that has one, such as cross-encoder/ms-marco-MiniLM-L6-v2"
            )
    elif found not in (None, "SentenceTransformer"):
        raise BakeError(
            f"{checkpoint.name} was saved as a {found} of sentence-transformers, which is not"
            " supported: use a SentenceTransformer or a CrossEncoder"
        )


class LibraryFiles:
    """What the files say about a checkpoint of the class `expected`, if it has any."""

    def __init__(self, checkpoint: Checkpoint, expected: str) -> None:
        self.modules: list[Module] = []
        """Those after the first, which is the transformer."""

        self.settings: Mapping[str, Any] = {}
        self._transformer: Mapping[str, Any] = {}
        found = library_class(checkpoint)
        self.exist = found is not None
        if found is None:
            return
        refuse_other_classes(checkpoint)
        if found != expected:
            problem = f"{checkpoint.name} was saved as a {found} of sentence-transformers"
            raise BakeError(f"{problem}, and this task takes a {expected}: drop --task")
        first, *self.modules = _read_modules(checkpoint)
        if first != Module("Transformer", ""):
            cure = "use a checkpoint whose first module is a Transformer, saved at its top level"
            raise UnsupportedError(
                f"the first module in {MODULES}, {first.kind} {first.path}", cure
            )
        self.settings = _settings(checkpoint)
        if file := next(filter(checkpoint.fetched, _TRANSFORMER_CONFIGS), None):
            self._transformer = config = checkpoint.json(file)
            _refuse_other_outputs(config, expected, file)

    @property
    def max_seq_length(self) -> int | None:
        length = self._transformer.get("max_seq_length")
        if length is not None and not (isinstance(length, int) and length > 0):
            raise BakeError(
                f"max_seq_length must be a positive integer, not {length!r}: correct it"
            )
        return length

    @property
    def prompts(self) -> dict[str, str]:
        prompts = self.settings.get("prompts") or {}
        if not isinstance(prompts, dict) or not all(is_text(it or "") for it in prompts.values()):
            raise BakeError(f"prompts in {SETTINGS} must map names to texts: correct it")
        return {name: text or "" for name, text in prompts.items()}

    def configure(self, source: SourceTokenizer) -> None:
        """Have the tokenizer lower-case its input first, if the checkpoint asks for that."""
        if self._transformer.get("do_lower_case"):
            backend = source.reference.backend_tokenizer
            own: Any = backend.normalizer
            is_sequence = isinstance(own, normalizers.Sequence)
            steps = list(own) if is_sequence else [] if own is None else [own]
            if not any(isinstance(step, normalizers.Lowercase) for step in steps):
                backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *steps])


def _refuse_other_outputs(config: Mapping[str, Any], library_class: str, file: str) -> None:
    """Refuse a transformer module that takes other inputs than text, or gives another output."""
    task, output, name = _USUAL_OUTPUTS[library_class]
    usual = {
        "transformer_task": task,
        "modality_config": {"text": {"method": "forward", "method_output_name": output}},
        "module_output_name": name,
    }
    refuse_other_keys(config, (*usual, "max_seq_length", "do_lower_case", "unpad_inputs"), file)
    for key, value in usual.items():
        if config.get(key) not in (None, value):
            raise UnsupportedError(f"{key}={config[key]} in {file}")


def torch_activation(class_path: object, file: str) -> Activation:
    """Return the activation for a name such as "torch.nn.modules.activation.Tanh"."""
    package, _, name = str(class_path).rpartition(".")
    if not package.startswith("torch.") or name not in _ACTIVATIONS:
        raise UnsupportedError(f"the activation {class_path} in {file}")
    return Activation(_ACTIVATIONS[name])


def refuse_other_keys(config: Mapping[str, Any], known: Collection[str], file: str) -> None:
    """Refuse a key that is set to anything, and that is not `known`."""
    if others := [key for key, value in config.items() if value and key not in known]:
        raise UnsupportedError(f"{others[0]} in {file}")


def _settings(checkpoint: Checkpoint) -> dict[str, Any]:
    return checkpoint.json(SETTINGS) if checkpoint.fetched(SETTINGS) else {}


def _read_modules(checkpoint: Checkpoint) -> list[Module]:
    path = checkpoint.path(MODULES)
    try:
        entries = [(str(it["type"]), str(it["path"])) for it in json.loads(path.read_bytes())]
    except (ValueError, TypeError, KeyError):
        entries = []
    if not entries:
        raise BakeError(f"{path} must list modules, each with a type and a path: restore the file")
    for class_path, folder in entries:
        if not class_path.startswith("sentence_transformers."):
            raise UnsupportedError(f"the module {class_path} in {MODULES}")
        if not _FOLDER_NAME.fullmatch(folder):
            raise BakeError(
                f"the path {folder!r} in {path} must name a folder beside it: correct it"
            )
    return [Module(class_path.rpartition(".")[2], folder) for class_path, folder in entries]
