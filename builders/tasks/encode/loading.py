"""Loading a checkpoint's encoder and tokenizer, and making a `Reader` of them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from onnxbake.builders.calibration.measure import calibrated
from onnxbake.builders.checkpoint.config import (
    architectures,
    label_names,
    name_architecture,
    read_config,
)
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.weight_files import weight_files
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families.encoders import ENCODER_FAMILIES
from onnxbake.builders.families.shared_keys import refuse_altered
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.task import Task
from onnxbake.builders.tasks.values import chosen_defaults
from onnxbake.builders.tokenizers.baked import baked_tokenizer
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError, warn
from onnxbake.graphs import limits
from onnxbake.graphs.description.encoder import Encoder, Head, Pooler
from onnxbake.graphs.description.transformer import Linear
from onnxbake.graphs.layers.choice import encoder_layers_for
from onnxbake.graphs.models.encoder.packs import EncoderRunner
from onnxbake.graphs.parameters import Value
from onnxbake.graphs.tasks.encode.reader import Reader
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer


class ReaderBake:
    """One bake of a task that reads texts. A subclass loads the `encoder` and the tokenizer."""

    encoder: Encoder
    source: SourceTokenizer

    def __init__(self, checkpoint: Checkpoint, options: Options, task: Task) -> None:
        self._checkpoint, self._options, self._task = checkpoint, options, task
        if options.tokenizer != "graph":
            raise BakeError(f"the task {task.name} has no --tokenizer {options.tokenizer}: drop it")

    def _check(self) -> None:
        """Refuse a checkpoint whose parts do not fit, once the task has taken all that it needs."""

    @property
    def has_token_types(self) -> bool:
        types = self.encoder.stack.token_types
        return types is not None and types.shape[0] > 1

    @property
    def max_positions(self) -> int:
        """The most tokens that a call can have the model read of one text."""
        limit = self._options.input_limit or limits.INPUT_TOKENS
        return limit if self.encoder.extrapolates else min(self.encoder.max_positions, limit)

    def max_length(self, stated: int | None = None) -> int:
        """Return the `stated` limit, or else the usual one, as far as the model can read."""
        if stated and stated > self.encoder.max_positions and not self.encoder.extrapolates:
            warn(f"max_seq_length is {stated}, but a bundle reads only {self.max_positions} tokens")
        usual = min(self.source.max_length, self.encoder.max_positions)
        return min(stated or usual, self.max_positions)

    def reader(
        self, defaults: Mapping[str, Value | None], *, allows_fixed_scales: bool = False
    ) -> Reader:
        """Check the weights, and compile the tokenizer. `defaults` are the checkpoint's.

        Fixed scales at int8 would add a fifth to a half to the error of a head's scores.
        """
        options, task, reference = self._options, self._task, self.source.reference
        chosen = chosen_defaults(task.parameters, options.defaults or {}, defaults)
        self._check()
        options.report("Compiling and checking the tokenizer")
        tokenizer = baked_tokenizer(self.source, options, decodes=False)
        assert isinstance(tokenizer, GraphTokenizer)
        options.report("Building the graph")
        gives_types = "token_type_ids" in reference.model_input_names
        layers = encoder_layers_for(options.precision, portable=options.portable)
        layers = calibrated(layers, self.encoder, self._checkpoint, options)
        if not allows_fixed_scales:
            layers = replace(layers, matmuls=layers.matmuls.with_token_scales())
        return Reader(
            runner=EncoderRunner(self.encoder, layers),
            tokenizer=tokenizer,
            reads_token_types=self.has_token_types and gives_types,
            truncates_left=self.source.truncates_left,
            max_positions=self.max_positions,
            io=options.text_io,
            exposed=task.exposed(options),
            defaults=chosen,
        )

    def metadata(self, reader: Reader, **more_limits: int) -> dict[str, Any]:
        """Return what the metadata of every such task has."""
        own = {"positions": self.max_positions, "rows_text_bytes": limits.PAIR_BYTES}
        return {
            "engine": None,
            "precision": self._options.precision,
            "defaults": reader.defaults,
            "limits": own | more_limits,
            "options": {
                "set": {name: reader.defaults.get(name) for name in self._options.defaults or {}}
            },
        }


class EncoderBake(ReaderBake):
    """One bake of a family's encoder. Take any head first, and then call `reader`.

    `class_ending` is that of the transformers classes which have the task's head. If it is None,
    any class will do, and its own head is left out. If `classes` are listed, no other will.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        options: Options,
        task: Task,
        class_ending: str | None,
        classes: Collection[str] = (),
    ) -> None:
        super().__init__(checkpoint, options, task)
        self.config = config = read_config(checkpoint)
        refuse_altered(config)
        families = {
            model_type: family
            for model_type, family in ENCODER_FAMILIES.items()
            if family.has_class(class_ending)
            and (not classes or family.class_name(class_ending) in classes)
        }
        family = families.get(str(config.get("model_type")))
        names = architectures(config)
        fit = (it in classes if classes else it.endswith(class_ending or "") for it in names)
        if family is None or not all(fit):
            wanted = ", ".join(it.class_name(class_ending) for it in families.values())
            problem = f"{name_architecture(config)} is not supported for the task {task.name}"
            raise BakeError(f"{problem}: use a checkpoint of {wanted}")
        if not weight_files(checkpoint) and checkpoint.onnx_files():
            problem = f"{checkpoint.name} is an export, which the task {task.name} cannot use"
            raise BakeError(f"{problem}: bake the checkpoint that it was exported from")
        self._family, self.weights = family, Weights(checkpoint)
        self.encoder = family.encoder(config, self.weights)
        if class_ending is None:
            self.weights.ignore("*classifier.*", "qa_outputs.*", "score.*")
        self.source = SourceTokenizer.load(checkpoint, options.source_lang)

    @property
    def labels(self) -> list[str]:
        return label_names(self.config)

    def sequence_head(self) -> Pooler:
        """Return the layers that give a text a logit for each label."""
        assert self._family.sequence_head is not None
        sizes = self.encoder.width, len(self.labels)
        return self._family.sequence_head(self.config, self.weights, *sizes)

    def token_head(self) -> Head:
        """Return the layers that give each token a logit for each label."""
        assert self._family.token_head is not None
        sizes = self.encoder.width, len(self.labels)
        return self._family.token_head(self.config, self.weights, *sizes)

    def span_head(self) -> Linear:
        """Return the layer that gives each token the logits of an answer's start and end."""
        return self.weights.linear("qa_outputs", self.encoder.width, 2)

    def _check(self) -> None:
        self.weights.check()
        if (last := self.encoder.last_token_id) not in (None, *self.source.encode("a")[-1:]):
            problem = f"the model's head reads the token {last}, and the tokenizer ends in another"
            raise BakeError(f"{problem}: correct eos_token_id in config.json")
