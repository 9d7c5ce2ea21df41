"""What the benchmarks compare: bundles, transformers, CTranslate2 and onnxruntime-genai."""

from benchmarks.peers.bundles import BundleRival
from benchmarks.peers.ctranslate import CTranslate2
from benchmarks.peers.genai import GenAI
from benchmarks.peers.peer import Rival
from benchmarks.peers.pytorch import Transformers

RIVALS: dict[str, Rival] = {
    "transformers": Transformers(),
    "ctranslate2": CTranslate2(),
    "genai": GenAI(),
    "contrib": BundleRival(search="contrib"),
    "loop": BundleRival(search="loop"),
    "portable": BundleRival(portable=True),
    "no-shortlist": BundleRival(search="loop", shortlist=False),
    "no-speculation": BundleRival(search="loop", speculation=False),
}
PEERS = ("transformers", "ctranslate2", "genai")
ENGINES = ("contrib", "loop")
