"""Run by compare.py in a fresh process: opens a model, runs it once, and prints the time and memory as JSON."""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np

from peers import import_runtime, open_engine


def resident_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def main(engine: str, model: str, threads: str, inputs_file: str, options: str) -> None:
    inputs = list(np.load(inputs_file).values())
    before = resident_mib("VmRSS")
    import_runtime(engine)
    start = time.perf_counter()
    opened = open_engine(engine, model, int(threads), inputs, json.loads(options))
    opened.run(inputs)
    elapsed = time.perf_counter() - start
    peak = resident_mib("VmHWM")
    print(json.dumps({"first_result_ms": elapsed * 1e3, "peak_mib": peak, "added_mib": peak - before}))


if __name__ == "__main__":
    main(*sys.argv[1:])
