"""What LiteRT-LM, the engine for .litertlm files, reports of itself. Its decoding includes sampling each token."""

import statistics
import tempfile
from pathlib import Path

from first_result import resident_mib

ROUNDS = 3


def measure(path: Path, threads: int, prompt_tokens: int, decoded_tokens: int) -> dict[str, float]:
    """Tokens a second, and the peak MiB added. For a fresh process."""
    import litert_lm

    before = resident_mib("VmRSS")
    backend = litert_lm.Backend.CPU(thread_count=threads)
    with (
        tempfile.TemporaryDirectory() as folder,  # It would write its packed weights beside the model.
        litert_lm.Benchmark(str(path), backend, prompt_tokens, decoded_tokens, cache_dir=folder) as benchmark,
    ):
        runs = [benchmark.run() for _ in range(ROUNDS)]
    return {
        "prefill": statistics.median(run.last_prefill_tokens_per_second for run in runs),
        "decode": statistics.median(run.last_decode_tokens_per_second for run in runs),
        "memory": resident_mib("VmHWM") - before,
    }
