"""WAV files in the forms that recorders, editors and telephone systems save."""

import struct

import numpy as np

from tests.support.inputs.sounds import tones

SECONDS = 1.5
_GUID_END = bytes.fromhex("000000001000800000aa00389b71")


def chunk(name, content, size=None):
    size = len(content) if size is None else size
    return name + struct.pack("<I", size) + content + b"\0" * (len(content) % 2)


def wav(data, encoding=1, bits=16, rate=16000, channels=1, **layout):
    """`layout` may have `extensible`, chunks `before` and `after` the data, and its `size`."""
    frame = channels * ((bits + 7) // 8)
    tag = 0xFFFE if layout.get("extensible") else encoding
    form = struct.pack("<HHIIHH", tag, channels, rate, rate * frame, frame, bits)
    if layout.get("extensible"):
        form += struct.pack("<HHIH", 22, bits, 0, encoding) + _GUID_END
    parts = (
        layout.get("before", b""),
        chunk(b"fmt ", form),
        chunk(b"data", data, layout.get("size")),
    )
    return chunk(b"RIFF", b"WAVE" + b"".join(parts) + layout.get("after", b""))


def pcm(samples, bits=16):
    integers = np.round(samples.astype(float) * 2 ** (bits - 1)).astype("<i4") + 128 * (bits == 8)
    return integers.view(np.uint8).reshape(-1, 4)[:, : bits // 8].tobytes()


def g711(samples, law):
    """Encodes each sample by its segment and its step within that, as the standard does."""
    sizes, signs = np.abs(np.round(samples * 32768).astype(int)), (samples >= 0) * 128
    sizes += 132 * (law == "mu")
    segments = np.maximum(np.frexp(sizes)[1] - 8, 0)
    steps = sizes >> (np.maximum(segments, law == "a") + 3) & 15
    return ((segments << 4 | steps | signs) ^ (127 if law == "mu" else 0x55)).astype("u1").tobytes()


def readable():
    """By name: a file, the samples that it was made from, and how far it may be from them."""
    clean, slow = tones(SECONDS), tones(SECONDS, rate=8000)
    fast, other = tones(SECONDS, rate=44100), tones(SECONDS, seed=1, rate=44100)
    stereo = np.stack([fast + other, fast - other], 1).ravel()
    tags, data = chunk(b"LIST", b"INFO" + chunk(b"ICMT", b"data " * 999)), pcm(clean)
    extra = {"before": chunk(b"JUNK", b"odd") + tags, "after": tags}
    return {
        "16 bits": (wav(data), clean, 2e-5),
        "8 bits": (wav(pcm(clean, 8), bits=8), clean, 0.004),
        "24 bits": (wav(pcm(clean, 24), bits=24), clean, 1e-7),
        "32 bits": (wav(pcm(clean, 32), bits=32), clean, 1e-7),
        "float": (wav(clean.tobytes(), 3, 32), clean, 0),
        "double": (wav(clean.astype(float).tobytes(), 3, 64), clean, 0),
        "extensible 24 bits": (wav(pcm(clean, 24), bits=24, extensible=True), clean, 1e-7),
        "extensible float": (wav(clean.tobytes(), 3, 32, extensible=True), clean, 0),
        "stereo at 44,100 Hz": (wav(pcm(stereo, 24), 1, 24, 44100, 2), stereo, 1e-7),
        "mu-law": (wav(g711(slow, "mu"), 7, 8, 8000), slow, 0.009),
        "A-law": (wav(g711(slow, "a"), 6, 8, 8000), slow, 0.009),
        "extra chunks": (wav(data, **extra), clean, 2e-5),
        "no length, as 0": (wav(data, size=0), clean, 2e-5),
        "no length, as from ffmpeg": (wav(data, size=2**32 - 1), clean, 2e-5),
        "no length, as from sox": (wav(data, size=0x7FFFF000) + b"\1", clean, 2e-5),
        "no samples": (wav(b""), clean[:0], 0),
    }


def refused():
    """By name: a file, and a part of its error."""
    data = pcm(tones(SECONDS))
    return {
        "MP3": (b"ID3\4" + bytes(99), "is not a plain WAV file: convert it with `ffmpeg -i INPUT"),
        "an empty file": (b"", "is empty"),
        "GSM": (wav(data, 49, 0), "is not in PCM, float, A-law or mu-law: convert it with `ffmpeg"),
        "ADPCM": (wav(data, 17, 4), "is not in PCM"),
        "no channels": (wav(data, channels=0), "has an unusual or damaged WAV header"),
        "two files": (wav(data, after=chunk(b"LIST", b"INFO")) * 2, "is several WAV files"),
        "half a header": (wav(data)[:30], "has a damaged WAV header"),
        "a huge chunk": (wav(data, before=chunk(b"JUNK", b"", 2**32 - 8)), "damaged WAV header"),
        "a part of the samples": (wav(data)[:9999], "is cut short"),
        "a stale length": (wav(data, size=9000), "has more samples than its header says"),
        "1,000 Hz": (wav(data, rate=1000), "sampling_rate must be from 4000 to 192000"),
        "NaN": (wav(np.float32([0, np.nan]).tobytes(), 3, 32), "audio must not hold NaN"),
    }
