"""A real build of TFLite's C API, which finds libneuralnetworks.so by that name. It needs only NumPy.

As a program, it takes the library, a model, an .npz of inputs and an .npz to write the outputs to.
"""

import ctypes
import functools
import sys
from ctypes import c_bool, c_size_t, c_void_p

import numpy as np

DTYPES = {1: "float32", 2: "int32", 3: "uint8", 4: "int64", 6: "bool", 7: "int16", 9: "int8", 10: "float16"}


class HostError(Exception):
    pass


class Host:
    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))

    def _call(self, name, *arguments, gives=ctypes.c_int):
        function = getattr(self.library, f"TfLite{name}")
        function.restype = gives
        result = function(*arguments)
        return c_void_p(result) if gives is c_void_p else result

    def _check(self, name, *arguments):
        if self._call(name, *arguments):
            raise HostError(f"TfLite{name} failed")

    def _read(self, tensor):
        shape = [self._call("TensorDim", tensor, axis) for axis in range(self._call("TensorNumDims", tensor))]
        array = np.empty(shape, DTYPES[self._call("TensorType", tensor)])
        self._check("TensorCopyToBuffer", tensor, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return array

    def _invoke(self, interpreter, inputs):
        for position, array in enumerate(map(np.ascontiguousarray, inputs)):
            tensor = self._call("InterpreterGetInputTensor", interpreter, position, gives=c_void_p)
            self._check("TensorCopyFromBuffer", tensor, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        self._check("InterpreterInvoke", interpreter)
        output = functools.partial(self._call, "InterpreterGetOutputTensor", interpreter, gives=c_void_p)
        return [self._read(output(i)) for i in range(self._call("InterpreterGetOutputTensorCount", interpreter))]

    def run_each(self, content, samples, use_nnapi):
        """Runs the samples one after another, keeping any state. Gives, for each output, its value in each run."""
        model = self._call("ModelCreate", content, c_size_t(len(content)), gives=c_void_p)
        options = self._call("InterpreterOptionsCreate", gives=c_void_p)
        self._call("InterpreterOptionsSetUseNNAPI", options, c_bool(use_nnapi))
        interpreter = self._call("InterpreterCreate", model, options, gives=c_void_p)
        try:
            if not interpreter:
                raise HostError("TfLiteInterpreterCreate failed")
            self._check("InterpreterAllocateTensors", interpreter)
            return list(zip(*(self._invoke(interpreter, inputs) for inputs in samples), strict=True))
        finally:
            self._call("InterpreterDelete", interpreter)
            self._call("InterpreterOptionsDelete", options)
            self._call("ModelDelete", model)


def main(library, model, inputs, outputs):
    with open(model, "rb") as file:
        content = file.read()
    samples = [[array] for array in np.load(inputs).values()]
    host = Host(library)
    np.savez(outputs, cpu=host.run_each(content, samples, False), nnapi=host.run_each(content, samples, True))


if __name__ == "__main__":
    main(*sys.argv[1:])
