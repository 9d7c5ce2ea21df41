"""The task `generate`: a prompt goes in, and the text that the model writes comes out."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from onnxbake.builders.tasks.batching import BatchRule
from onnxbake.builders.tasks.generate.lengths import leaves_room
from onnxbake.builders.tasks.task import Outputs, Task, Traits
from onnxbake.bundle import Bundle
from onnxbake.errors import InputError
from onnxbake.graphs import limits
from onnxbake.graphs.parameters import DEFAULT_NEW_TOKENS
from onnxbake.graphs.tasks.generate.parameters import PARAMETERS

_CLASS_ENDINGS = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel", "EncoderDecoderModel")


class Generate(Task):
    name = "generate"
    method = "generate"
    text_inputs: ClassVar = {"text": "translate English to German: How are you?"}
    other_data_inputs = ("role", "tools")
    main_output = "output"
    verifier_class = "GenerationVerifier"
    options = (
        *("search", "precision", "shortlist", "speculation", "defaults", "preset", "prefix"),
        *("system", "template_options", "chat", "target_lang", "variant", "features"),
        *("input_limit", "draft"),
    )
    parameters = PARAMETERS
    exposed_by_default = (
        *("max_length", "max_new_tokens", "min_length", "min_new_tokens", "num_beams"),
        *("num_return_sequences", "no_repeat_ngram_size", "top_k", "temperature", "top_p", "min_p"),
        *("repetition_penalty", "length_penalty", "do_sample", "seed", "forced_bos_token_id"),
        *("suppress_tokens", "eos_token_id", "stop", "max_input_length", "apply_template"),
    )

    def fits(self, traits: Traits) -> bool:
        names = traits.architectures
        return bool(names) and all(name.endswith(_CLASS_ENDINGS) for name in names)

    def batch_rule(self, metadata: Mapping[str, Any]) -> BatchRule:
        chat = metadata["chat"] or {"before": "", "after": ""}
        return BatchRule(
            template_bytes=len((metadata["prefix"] + chat["before"] + chat["after"]).encode()),
            input_tokens=[["max_input_length", BatchRule().tokens]],
            sequences=[["num_beams", 1], ["num_return_sequences", 1]],
            new_tokens=[
                # A checkpoint's own limit is a ceiling, so the expected length takes its place.
                ["max_new_tokens", "max_length", "expected_new_tokens", DEFAULT_NEW_TOKENS],
                ["min_new_tokens", "min_length", 0],
                [limits.LEAST_LENGTH],  # Even a short sequence needs a row of logits.
            ],
        )

    def call(self, bundle: Bundle, *texts: Sequence[str], **keywords: Any) -> list[list[Outputs]]:
        rows = bundle.run(*texts, **keywords)
        return [[vars(result) for result in row] for row in rows]

    def try_out(self, bundle: Bundle) -> None:
        """An empty batch runs every check of the baked defaults. A text then runs the model."""
        bundle.run([])
        brief = {"max_new_tokens": 4} if "max_new_tokens" in bundle.parameters else {}
        ((result, *_),) = bundle.run("Hello, world.", cancellation=None, **brief)
        if not leaves_room(result.input_ids, bundle.metadata["defaults"]):
            raise InputError(
                f"max_length counts the prompt, and a short one has {len(result.input_ids)} tokens"
            )
