"""The backends that the benchmarks compare: our bundles, and their peers.

The peers are transformers, CTranslate2 and onnxruntime-genai. Start with `backend`, which has the
interface. Each other module implements it for one library.
"""

from benchmarks.peers.backend import Backend
from benchmarks.peers.bundles import BundleBackend
from benchmarks.peers.ctranslate import CTranslate2
from benchmarks.peers.genai import GenAI
from benchmarks.peers.pytorch import Transformers

BACKENDS: dict[str, Backend] = {
    "transformers": Transformers(),
    "ctranslate2": CTranslate2(),
    "genai": GenAI(),
    "contrib": BundleBackend(search="contrib"),
    "loop": BundleBackend(search="loop"),
    "portable": BundleBackend(portable=True),
    "no-shortlist": BundleBackend(search="loop", shortlist=False),
    "no-speculation": BundleBackend(search="loop", speculation=False),
}
PEERS = ("transformers", "ctranslate2", "genai")
ENGINES = ("contrib", "loop")
"""The default bundle of each search engine. The speedups are theirs."""
