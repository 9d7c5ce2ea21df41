"""The generation settings that a bake would fix, read without building a graph."""

from onnxbake.builders.bake import checkpoint_to_bake
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.defaults import read_defaults
from onnxbake.builders.tasks.generate.model import load_model
from onnxbake.builders.tasks.generate.task import Generate
from onnxbake.builders.tokenizers.source import SourceTokenizer


def defaults_of(folder, **options):
    options = Options(folder, "unused.onnx", **options)
    checkpoint = checkpoint_to_bake(options)
    model = load_model(checkpoint, options, Generate()).model
    return read_defaults(SourceTokenizer.load(checkpoint), options, model, 100).parameters
