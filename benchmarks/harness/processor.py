"""Describes the processor, since libraries rank differently with and without VNNI."""

from pathlib import Path

_VECTOR_FLAGS = ("avx2", "avx512f", "avx512_vnni", "avx_vnni", "amx_int8", "asimddp", "i8mm")


def describe_processor(threads: int) -> str:
    """Returns a sentence to print with a table. It reads /proc, and so needs Linux."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {name.strip(): value.strip() for name, _, value in lines}
    flags = facts.get("flags", facts.get("Features", "")).split()
    vectors = ", ".join(flag for flag in _VECTOR_FLAGS if flag in flags) or "no vector extensions"
    return f"Measured with {threads} threads on {facts.get('model name', 'a CPU')} ({vectors})."
