"""Runs under the emulator. Marks LiteRT's second inference for each line on stdin.

A line has a model, an .npz file of inputs and a signature's key or nothing, with tabs between them.
"""

import contextlib
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.interpreter import Interpreter

MARK_START, MARK_STOP = -7001, -7002  # As in marks.h.


def mark(descriptor: int) -> None:
    with contextlib.suppress(OSError):
        os.close(descriptor)


def marked(run: Callable[[], object]) -> None:
    mark(MARK_START)
    run()
    mark(MARK_STOP)


def run_main_entry(path: str, inputs: Mapping[str, Any]) -> None:
    interpreter = Interpreter(model_path=path, num_threads=1)
    interpreter.allocate_tensors()
    for _ in range(2):
        for port, array in zip(interpreter.get_input_details(), inputs.values(), strict=True):
            interpreter.set_tensor(port["index"], array)
        marked(interpreter.invoke)


def run_signature(path: str, inputs: Mapping[str, Any], key: str) -> None:
    """On one thread. An output that is named like an input shares its buffer."""
    model = CompiledModel.from_file(path)
    names = model.get_signature_list()[key]
    sources = {name: model.create_input_buffer_by_name(key, name) for name in names["inputs"]}
    targets = {name: sources.get(name) or model.create_output_buffer_by_name(key, name) for name in names["outputs"]}
    for name, buffer in sources.items():
        buffer.write(inputs[name])
    for _ in range(2):
        marked(lambda: model.run_by_name(key, sources, targets))


def main() -> None:
    for line in sys.stdin:
        path, inputs, key = line.rstrip("\n").split("\t")
        if key:
            run_signature(path, np.load(inputs), key)
        else:
            run_main_entry(path, np.load(inputs))
        print("counted", flush=True)


if __name__ == "__main__":
    main()
