"""The files that sentence-transformers adds to a checkpoint: its list of modules, and its settings.

Nothing that these files name is imported. A module is known by its name, or else refused.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from tokenizers import normalizers

from onnxbake.builders.checkpoint.config import architectures, read_config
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
_OUTPUTS = {
    "sequence-classification": ("logits", "scores"),
    "text-generation": ("logits", "causal_logits"),
    "feature-extraction": ("last_hidden_state", "token_embeddings"),
}
"""By a transformer's task: the output that is taken from it, and the name that this is given."""

_TASKS = {"SentenceTransformer": ["feature-extraction"], "CrossEncoder": list(_OUTPUTS)}
"""The tasks that the transformer of each class may have. The first is the usual one."""

_SIGNS_OF_PARTS = ("content[0]", ".type", "'type'", '"type"', "message.content[")
"""The library gives a template a message's content as a list of parts if it holds one of these."""

_SIZE_OPTIONS = ("padding", "truncation", "max_length", "return_tensors")
_FOLDER_NAME = re.compile(r"(\w[\w.-]*|\.)?")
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
        return "SentenceTransformer" if _is_early_model2vec(checkpoint) else None
    return str(_settings(checkpoint).get("model_type", "SentenceTransformer"))


def refuse_other_classes(checkpoint: Checkpoint) -> None:
    """Refuse what the library saved as a kind of model that no task takes."""
    if (found := library_class(checkpoint)) not in (None, *_TASKS):
        raise BakeError(
            f"{checkpoint.name} was saved as a {found} of sentence-transformers, which is not"
            " supported: use a SentenceTransformer or a CrossEncoder"
        )


class LibraryFiles:
    """What the files say about a checkpoint of the class `expected`, if it has any."""

    def __init__(self, checkpoint: Checkpoint, expected: str) -> None:
        self.model = checkpoint
        """The files of the first module: the transformer, or the static embeddings."""

        self.is_static = False
        self.modules: list[Module] = []
        """Those after the first."""

        self.settings: Mapping[str, Any] = {}
        self._transformer: Mapping[str, Any] = {}
        self._expected, found = expected, library_class(checkpoint)
        self.exist = found is not None
        if found is None:
            return
        refuse_other_classes(checkpoint)
        if found != expected:
            problem = f"{checkpoint.name} was saved as a {found} of sentence-transformers"
            raise BakeError(f"{problem}, and this task takes a {expected}: drop --task")
        first, *self.modules = _read_modules(checkpoint)
        self.is_static = first.kind == "StaticEmbedding" and expected == "SentenceTransformer"
        if first.kind != "Transformer" and not self.is_static:
            cure = "use a checkpoint whose first module is a Transformer or a StaticEmbedding"
            raise UnsupportedError(f"the first module in {MODULES}, {first.kind},", cure)
        if first.path not in ("", "."):
            self.model = checkpoint.subfolder(first.path)
        self.settings = _settings(checkpoint)
        if file := next(filter(self.model.fetched, _TRANSFORMER_CONFIGS), None):
            self._transformer = config = self.model.json(file)
            _refuse_other_outputs(config, _TASKS[expected], file)

    @property
    def transformer_task(self) -> str:
        """What the library loads the transformer for. A plain decoder reranks by "yes" and "no"."""
        tasks = _TASKS[self._expected]
        if not self.exist and "text-generation" in tasks:
            names = architectures(read_config(self.model))
            return "text-generation" if names and names[0].endswith("ForCausalLM") else tasks[0]
        return str(self._transformer.get("transformer_task") or tasks[0])

    def message_format(self, source: SourceTokenizer) -> str | None:
        """The form in which the library gives texts to the chat template, or None if it does not.

        It does if it saved that, or if it did not save the checkpoint and finds a template there.
        """
        template = source.reference.chat_template
        saved = (self._transformer.get("modality_config") or {}).get("message")
        if saved is None and (self.exist or not template):
            return None
        if (named := (saved or {}).get("format", "auto")) != "auto":
            return str(named)
        is_flat = isinstance(template, str) and not any(it in template for it in _SIGNS_OF_PARTS)
        return "flat" if is_flat else "structured"

    @property
    def template_options(self) -> Mapping[str, Any]:
        """What the library passes to `apply_chat_template`, such as `add_generation_prompt`."""
        return (self._transformer.get("processing_kwargs") or {}).get("chat_template") or {}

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


def _refuse_other_outputs(config: Mapping[str, Any], tasks: list[str], file: str) -> None:
    """Refuse a transformer module that takes other inputs than text, or gives another output."""
    task = config.get("transformer_task") or tasks[0]
    if task not in tasks:
        raise UnsupportedError(f"transformer_task={task} in {file}")
    output, name = _OUTPUTS[task]
    text = {"method": "forward", "method_output_name": output}
    messages = [text, *(text | {"format": it} for it in ("auto", "flat", "structured"))]
    modalities = [{"text": text}, *({"text": text, "message": it} for it in messages)]
    allowed: dict[str, list[Any]] = {"modality_config": modalities, "module_output_name": [name]}
    for key, values in allowed.items():
        if config.get(key) not in (None, *values):
            raise UnsupportedError(f"{key}={config[key]} in {file}")
    others = "transformer_task", "max_seq_length", "do_lower_case", "unpad_inputs"
    refuse_other_keys(config, (*allowed, *others, "processing_kwargs"), file)
    processing = config.get("processing_kwargs") or {}
    options = (processing.get("chat_template") or {}) if isinstance(processing, dict) else None
    if not isinstance(options, dict) or any(key in options for key in _SIZE_OPTIONS):
        raise UnsupportedError(f"processing_kwargs={processing} in {file}")
    refuse_other_keys(processing, ["chat_template"], f"processing_kwargs in {file}")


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


def _is_early_model2vec(checkpoint: Checkpoint) -> bool:
    """Its first versions wrote no list of modules."""
    has_only_config = checkpoint.has("config.json") and not checkpoint.has(MODULES)
    return has_only_config and checkpoint.json("config.json").get("model_type") == "model2vec"


def _read_modules(checkpoint: Checkpoint) -> list[Module]:
    if _is_early_model2vec(checkpoint):
        return [Module("StaticEmbedding", "")]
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
