"""How soon a model gives its first result with a warm weight cache, and how much memory a second process adds."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import linnet


def private_mib() -> float:
    text = Path("/proc/self/smaps_rollup").read_text()
    return sum(map(int, re.findall(r"Private_(?:Clean|Dirty):\s*(\d+)", text))) / 1024


def measure(model: str, threads: int, folder: str) -> None:
    """Prints the figures of this process, which then keeps the model loaded until its input is closed."""
    before, start = private_mib(), time.perf_counter()
    interpreter = linnet.Interpreter(model, num_threads=threads, options={"cache_dir": folder})
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], np.ones(port["shape"], port["dtype"]))
    ends = []
    for _ in range(6):
        interpreter.invoke()
        ends.append(time.perf_counter())
    figures = {"first": ends[0] - start, "steady": statistics.median(np.diff(ends)), "private": private_mib() - before}
    print(json.dumps(figures), flush=True)
    sys.stdin.read()


@contextmanager
def process(model: str, threads: int, folder: str) -> Iterator[dict[str, float]]:
    words = [sys.executable, __file__, model, "--threads", str(threads), "--child", folder]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        yield json.loads(child.stdout.readline())


def median_of(model: str, threads: int, folder: str, repeats: int) -> dict[str, float]:
    samples = []
    for _ in range(repeats):
        with process(model, threads, folder) as figures:
            samples.append(figures)
    return {key: statistics.median(sample[key] for sample in samples) for key in samples[0]}


def show(label: str, figures: dict[str, float]) -> None:
    first, steady = figures["first"] * 1e3, figures["steady"] * 1e3
    print(f"{label:<16}{first:>10.1f}{steady:>11.1f}{first / steady:>7.2f}{figures['private']:>13.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a .tflite file")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        measure(given.model, given.threads, given.child)
        return
    print(f"{'':<16}{'first ms':>10}{'steady ms':>11}{'ratio':>7}{'private MiB':>13}")
    show("no cache", median_of(given.model, given.threads, "none", given.repeats))
    with tempfile.TemporaryDirectory() as folder:
        show("cold cache", median_of(given.model, given.threads, folder, 1))
        show("warm cache", median_of(given.model, given.threads, folder, given.repeats))
        with process(given.model, given.threads, folder):
            show("second process", median_of(given.model, given.threads, folder, given.repeats))


if __name__ == "__main__":
    main()
