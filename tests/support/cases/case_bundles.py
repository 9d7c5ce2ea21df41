"""Bakes the bundles of the cases that all wrappers share."""

import transformers

import onnxbake
from tests.support.checkpoints.tiny import bake_untried


class CaseBundles:
    """Bakes into `folder`. Each checkpoint is made once in `scratch`, since that takes seconds.

    A `recipe` is a function that writes a checkpoint, followed by its arguments after the folder.
    """

    def __init__(self, folder, scratch):
        self.folder, self._scratch = folder, scratch

    def bake(self, name, recipe, options):
        path = bake_untried(self._checkpoint(*recipe), self.folder / f"{name}.onnx", **options)
        return onnxbake.Bundle(path, threads=1)

    def tokenizer(self, recipe):
        return transformers.AutoTokenizer.from_pretrained(self._checkpoint(*recipe))

    def _checkpoint(self, make, *arguments):
        checkpoint = self._scratch / "-".join([make.__name__, *arguments])
        if not checkpoint.exists():
            make(checkpoint, *arguments)
        return checkpoint
