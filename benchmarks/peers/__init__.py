"""The backends that the benchmarks compare: our bundles, and their peers.

The peers are transformers, CTranslate2, onnxruntime-genai and llama.cpp. Start with `backend`,
which has the interface. `embedders` implements it for the libraries that embed texts,
`transcribers` for those that transcribe speech, `logits` for those whose logits are compared, and
most other modules for one library. `javascript` only makes files, which run in Node or Chromium.
"""

from benchmarks.data.workloads import SMOL
from benchmarks.peers.backend import Backend
from benchmarks.peers.bundles import BundleBackend, StreamBackend
from benchmarks.peers.ctranslate import CTranslate2
from benchmarks.peers.embedders import EMBEDDERS
from benchmarks.peers.genai import GenAI
from benchmarks.peers.llama_server import LlamaServer
from benchmarks.peers.llamacpp import LlamaCpp
from benchmarks.peers.logits import BakedLogits, LlamaCppLogits
from benchmarks.peers.pytorch import Transformers
from benchmarks.peers.transcribers import SPEECH_PEERS, BakedWhisper

OURS: dict[str, Backend] = {
    "default": BundleBackend(),
    "loop": BundleBackend(search="loop"),
    "draft": BundleBackend(search="loop", draft=SMOL),
    "loop-grammar": BundleBackend(features="grammar"),
    "draft-grammar": BundleBackend(features="grammar", draft=SMOL),
    "contrib": BundleBackend(search="contrib"),
    "portable": BundleBackend(portable=True),
    "no-shortlist": BundleBackend(search="loop", shortlist=False),
    "no-speculation": BundleBackend(search="loop", speculation=False),
    "stream": StreamBackend(),
    "logits": BakedLogits(),
    "whisper": BakedWhisper(),
}
_PEERS: dict[str, Backend] = {
    "transformers": Transformers(),
    "ctranslate2": CTranslate2(),
    "genai": GenAI(),
    "llama.cpp": LlamaCpp(flash_attention=True),
    "llama.cpp-no-flash": LlamaCpp(flash_attention=False),
    "llama.cpp-ngram": LlamaServer(draft_model=None),
    "llama.cpp-draft": LlamaServer(draft_model=SMOL),
    "llama.cpp-logits": LlamaCppLogits(flash_attention=True),
}
BACKENDS = OURS | _PEERS | EMBEDDERS | SPEECH_PEERS

SAME_FILES = dict.fromkeys(
    ["llama.cpp-no-flash", "llama.cpp-ngram", "llama.cpp-logits"], "llama.cpp"
) | dict.fromkeys(["fastembed", "plain"], "st-onnx")
SAME_FILES["whisper.cpp-no-flash"] = "whisper.cpp"
"""The backends that run the converted model of another."""

OTHER_BUNDLES = ["contrib", "portable", "no-shortlist", "no-speculation"]
"""The bundles that a benchmark measures only on request."""
