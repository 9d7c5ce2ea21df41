"""What the benchmarks compare: bundles, transformers, CTranslate2 and onnxruntime-genai."""

from onnxbake.scripts.rivals.bundles import BundleRival
from onnxbake.scripts.rivals.ctranslate import CTranslate2
from onnxbake.scripts.rivals.genai import GenAI
from onnxbake.scripts.rivals.pytorch import Transformers
from onnxbake.scripts.rivals.rival import Rival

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
