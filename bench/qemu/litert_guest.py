"""Runs under the emulator. For each line "MODEL<tab>INPUTS.npz" on stdin, marks LiteRT's second inference."""

import contextlib
import os
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter

MARK_START, MARK_STOP = -7001, -7002  # As in marks.h.


def mark(descriptor: int) -> None:
    with contextlib.suppress(OSError):
        os.close(descriptor)


def main() -> None:
    for line in sys.stdin:
        model, inputs = line.rstrip("\n").split("\t")
        interpreter = Interpreter(model_path=model, num_threads=1)
        interpreter.allocate_tensors()
        for _ in range(2):
            for port, array in zip(interpreter.get_input_details(), np.load(inputs).values(), strict=True):
                interpreter.set_tensor(port["index"], array)
            mark(MARK_START)
            interpreter.invoke()
            mark(MARK_STOP)
        print("counted", flush=True)


if __name__ == "__main__":
    main()
