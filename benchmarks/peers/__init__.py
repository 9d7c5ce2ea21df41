"""The backends that the benchmarks compare: our bundles, and their peers.

The peers are transformers, CTranslate2, onnxruntime-genai and llama.cpp. Start with `backend`,
which has the interface. `embedders` implements it for the libraries that embed texts, and each
other module for one library. `javascript` only makes files, which are run in Node or Chromium.
"""

from benchmarks.peers.backend import Backend
from benchmarks.peers.bundles import BundleBackend, ReleasedBackend
from benchmarks.peers.ctranslate import CTranslate2
from benchmarks.peers.embedders import EMBEDDERS
from benchmarks.peers.genai import GenAI
from benchmarks.peers.llamacpp import LlamaCpp
from benchmarks.peers.pytorch import Transformers

_GENERATORS: dict[str, Backend] = {
    "transformers": Transformers(),
    "ctranslate2": CTranslate2(),
    "genai": GenAI(),
    "llama.cpp": LlamaCpp(flash_attention=False),
    "llama.cpp-flash": LlamaCpp(flash_attention=True),
    "contrib": BundleBackend(search="contrib"),
    "loop": BundleBackend(search="loop"),
    "portable": BundleBackend(portable=True),
    "no-shortlist": BundleBackend(search="loop", shortlist=False),
    "no-speculation": BundleBackend(search="loop", speculation=False),
    "released": ReleasedBackend("e583970"),
}
BACKENDS = _GENERATORS | EMBEDDERS
PEERS = ("transformers", "ctranslate2", "genai")
LLAMA_CPP = ("llama.cpp", "llama.cpp-flash")
"""With flash attention off and on. The faster of the two is compared on its own."""

ENGINES = ("contrib", "loop")
"""The default bundle of each search engine. The speedups are theirs."""

OTHER_BUNDLES = [name for name in _GENERATORS if name not in (*PEERS, *LLAMA_CPP, *ENGINES)]
"""The bundles that a benchmark measures only if `--also` names them."""
