"""What the verifiers of the tasks with an encoder share."""

import shutil
import tempfile
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onnxbake.builders.checkpoint.adapters.fine_tune import LIBRARY_FILE, FineTune
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import Comparison, Sample, Verifier, is_quantized
from onnxbake.builders.tasks.encode.library_files import LibraryFiles
from onnxbake.builders.tasks.oracle_loading import readable_positions, users_model, users_tokenizer
from onnxbake.bundle import Bundle
from onnxbake.errors import OnnxbakeError, TruncationWarning, one_line

_BRIDGE = (
    "The old bridge in Dresden was closed in March after inspectors from Siemens found cracks in"
    " two piers. Anna Schmidt says that repairs will take a year. "
)
TEXTS = (
    "Why is the bridge closed?",
    "I loved every minute of it.",
    _BRIDGE,
    "😀 At Café Zoë in Kraków, a crème brûlée costs €7.50. 明天见! The owner is Łucja Żak.",
    "Maria Lopez flew from Madrid to Tokyo on Monday.",
    "Microsoft charged me twice, and nobody in Seattle answers my emails.",
    "John Smith of the United Nations praised the new library in Nairobi.",
    _BRIDGE * 20,
)
"""With fewer than eight, `verify` would not judge a quantized bundle."""

_AUTO_CLASSES = {
    "feature-extraction": "AutoModel",
    "sequence-classification": "AutoModelForSequenceClassification",
    "text-generation": "AutoModelForCausalLM",
}


class EncoderVerifier(Verifier):
    """Compares each sample alone. A subclass says how, in `differences`."""

    samples: Sequence[Sample] = tuple(map(Sample, TEXTS))
    closeness: str
    """When a quantized bundle's result is close enough, as the end of a sentence."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    @property
    def set_by_user(self) -> Mapping[str, Any]:
        """The defaults that the bake was given, as opposed to those of the checkpoint."""
        return dict(self.bundle.metadata["options"]["set"])

    def caveats(self) -> list[str]:
        caveat = f"The bundle is quantized, so a result counts as equal if {self.closeness}."
        return [caveat] if is_quantized(self.bundle) else []

    @abstractmethod
    def differences(self, sample: Sample, **parameters: Any) -> tuple[list[str], bool]:
        """Return how the results differ, and whether they are close enough if quantized."""

    def compare(self, samples: Sequence[Sample]) -> Iterator[Comparison]:
        for case, parameters in self.cases().items():
            for sample in samples:
                with warnings.catch_warnings(action="ignore", category=TruncationWarning):
                    differences, is_close = self.differences(sample, **parameters)
                if is_quantized(self.bundle):
                    yield Comparison(
                        sample.text, case, [], [] if is_close else differences, [is_close]
                    )
                else:
                    yield Comparison(sample.text, case, differences)

    def limit_length(self, tokenizer: Any, model: Any) -> None:
        """Make the library's tokenizer cut where the bundle was asked to, or where it must."""
        wanted = self.set_by_user.get("max_input_length") or tokenizer.model_max_length
        # A model without a table of positions may be baked to read more than its config says.
        baked = self.bundle.metadata["defaults"].get("max_input_length", 0)
        tokenizer.model_max_length = min(wanted, max(min(readable_positions(model), 8192), baked))


class PromptedVerifier(EncoderVerifier):
    """Compares with a `model` of sentence-transformers, without a prompt's name and with each."""

    model: Any

    @property
    def options(self) -> Mapping[str, Any]:
        """Those of the bake. An older bundle has fewer, and applies no chat template."""
        return {"prompts": None, "chat": False, **self.bundle.metadata["options"]}

    def configure_transformer(self) -> None:
        """Have the model's first module read texts as the bake was told to."""
        transformer = self.model[0]
        self.limit_length(transformer.tokenizer, transformer.model)
        if not self.options["chat"]:
            transformer.modality_config.pop("message", None)

    def cases(self) -> Mapping[str, Mapping[str, Any]]:
        takes_prompt = "prompt" in self.bundle.parameters
        names = [name for name, text in self.model.prompts.items() if text and takes_prompt]
        return {"defaults": {}} | {f"prompt={name}": {"prompt": name} for name in names}

    def prompt_arguments(self, parameters: Mapping[str, Any]) -> dict[str, str]:
        """What makes the library take the prompt that a call with these `parameters` gets."""
        names = [*parameters.values()] or self.set_by_user.get("prompt")
        if names is None:
            return {}
        return {"prompt_name": names[0]} if any(names) else {"prompt": ""}


def users_pipeline(checkpoint: Checkpoint, task: str, auto_class: str) -> Any:
    """Return transformers' pipeline for the checkpoint, at fp32."""
    model, _ = users_model(checkpoint, auto_class)
    import transformers

    return transformers.pipeline(
        task, model, tokenizer=users_tokenizer(checkpoint, None), device="cpu"
    )


def users_library_model(checkpoint: Checkpoint, class_name: str, **options: Any) -> Any:
    """Return the checkpoint as that class of sentence-transformers loads it, at fp32."""
    try:
        import sentence_transformers
    except ImportError:
        cure = 'run `pip install "sentence-transformers>=6"`'
        raise OnnxbakeError(f"this needs the extra sentence-transformers: {cure}") from None
    options |= {"device": "cpu", "model_kwargs": {"dtype": "float32"}, "trust_remote_code": False}
    kind = getattr(sentence_transformers, class_name)
    auto_class = _AUTO_CLASSES[LibraryFiles(checkpoint, class_name).transformer_task]
    with _in_one_place(checkpoint, auto_class) as whole:
        try:
            return kind(whole.name, revision=whole.revision, **options).float()
        except Exception as error:  # The library and those under it raise many kinds.
            problem = f"{class_name} cannot load {checkpoint.name} ({one_line(error)})"
            raise OnnxbakeError(f"{problem}: name the bundle's checkpoint with --model") from error


@contextmanager
def _in_one_place(checkpoint: Checkpoint, auto_class: str) -> Iterator[Checkpoint]:
    """sentence-transformers loads from one place, so parts from several are saved together."""
    if not isinstance(checkpoint, FineTune) and checkpoint.tokenizer_from is None:
        yield checkpoint
        return
    with tempfile.TemporaryDirectory(prefix="onnxbake-", ignore_cleanup_errors=True) as name:
        users_model(checkpoint, auto_class)[0].save_pretrained(name)
        users_tokenizer(checkpoint, None).save_pretrained(name)
        for file in filter(LIBRARY_FILE.fullmatch, checkpoint.files()):
            if checkpoint.fetched(file):
                Path(name, file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(checkpoint.path(file), Path(name, file))
        yield Checkpoint(name, Path(name), None)
