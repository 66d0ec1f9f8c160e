"""Runs models in a TFLite host, for delegate_hosts.py. It needs only NumPy and the host, of any version.

usage: delegate_guest.py PACKAGE
"""

import importlib
import pickle
import sys

import numpy as np


def flatten(array):
    """NumPy 1 cannot read NumPy 2's pickles."""
    return array.dtype.str, array.shape, array.ravel().tolist() if array.dtype.kind == "O" else array.tobytes()


def restore(dtype, shape, values):
    return (np.array(values, object) if isinstance(values, list) else np.frombuffer(values, dtype)).reshape(shape)


def invoke_on(interpreter, inputs):
    """Resizes to the inputs' shapes, runs once, and describes the outputs."""
    ports = interpreter.get_input_details()
    for port, array in zip(ports, inputs, strict=True):
        if tuple(port["shape"]) != array.shape:
            interpreter.resize_tensor_input(port["index"], array.shape)
    interpreter.allocate_tensors()
    for port, array in zip(ports, inputs, strict=True):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    return interpreter.get_output_details()


def run_once(interpreter, inputs):
    return [
        np.zeros(port["shape"], port["dtype"]) if 0 in port["shape"] else interpreter.get_tensor(port["index"])
        for port in invoke_on(interpreter, inputs)
    ]


def count_partitions(interpreter):
    nodes = interpreter._interpreter  # Its _get_ops_details fails on some tensors.
    return sum(nodes.NodeName(i) == "DELEGATE" for i in range(nodes.NumNodes()))


def serve(host, content, samples, delegate, options, kernels):
    interpreter = host.Interpreter(
        model_content=content,
        experimental_delegates=[host.load_delegate(delegate, options)] if delegate else None,
        experimental_op_resolver_type=host.OpResolverType[kernels],
    )
    partitions = count_partitions(interpreter)
    runs = [run_once(interpreter, [restore(*array) for array in inputs]) for inputs in samples]
    return [[flatten(array) for array in outputs] for outputs in runs], partitions


def main():
    host = importlib.import_module(f"{sys.argv[1]}.interpreter")
    while sys.stdin.buffer.peek(1):
        try:
            answer = serve(host, *pickle.load(sys.stdin.buffer))
        except (ValueError, RuntimeError) as error:
            answer = f"{type(error).__name__}: {error}"
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
