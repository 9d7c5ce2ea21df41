"""The peer onnxruntime-genai, with its model builder's defaults. It cannot run T5 or BART."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.peers.backend import Generate, Output, read_prompting, save_prompting


class GenAI:
    def supports(self, has_encoder: bool, precision: str) -> bool:
        return not has_encoder

    def convert(self, model: str, precision: str, folder: Path) -> None:
        from huggingface_hub import snapshot_download

        source = snapshot_download(model, allow_patterns=["*.json", "*.safetensors", "*.txt"])
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
            command += ["-i", source, "-o", str(folder), "-p", precision, "-c", cache]
            command += ["--extra_options", "hf_token=false", "hf_remote=false"]
            # The builder imports a package named `builders`. If it ran in a clone of this project,
            # it would find ours instead of its own.
            subprocess.run(command, check=True, capture_output=True, cwd=cache)
        save_prompting(model, folder)

    def loader(self, threads: int) -> Callable[[Path], Generate]:
        import onnxruntime_genai as genai

        def load(folder: Path) -> Generate:
            config = genai.Config(str(folder))
            session = {"intra_op_num_threads": threads}
            config.overlay(json.dumps({"model": {"decoder": {"session_options": session}}}))
            model = genai.Model(config)
            tokenizer = genai.Tokenizer(model)
            template, _ = read_prompting(folder)

            def generate_one(
                text: str, num_beams: int, max_new_tokens: int, min_new_tokens: int = 0, **more: int
            ) -> Output:
                prompt = tokenizer.encode(template.format(text))
                search = genai.GeneratorParams(model)
                search.set_search_options(
                    do_sample=False,
                    num_beams=num_beams,
                    min_length=len(prompt) + min_new_tokens,
                    max_length=len(prompt) + max_new_tokens,
                    **more,
                )
                generator = genai.Generator(model, search)
                ids = []
                generator.append_tokens(prompt)
                while not generator.is_done():
                    generator.generate_next_token()
                    ids.append(int(generator.get_next_tokens()[0]))
                return Output(tokenizer.decode(ids), ids)

            return lambda texts, **parameters: [generate_one(text, **parameters) for text in texts]

        return load
