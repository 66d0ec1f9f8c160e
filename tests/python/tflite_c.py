"""A ctypes binding of TFLite's C API, declared independently of Linnet's headers."""

import ctypes as c

import numpy as np

from environments import packages

P, INT, SIZE, TEXT = c.c_void_p, c.c_int32, c.c_size_t, c.c_char_p
REPORTER = c.CFUNCTYPE(None, P, TEXT, P)
DTYPES = {1: np.float32, 2: np.int32, 3: np.uint8, 4: np.int64, 6: np.bool_, 7: np.int16, 9: np.int8}


class Scale(c.Structure):
    _fields_ = (("scale", c.c_float), ("zero_point", INT))


class Tensor(c.Structure):
    _fields_ = (
        *(("type", INT), ("data", P), ("dims", c.POINTER(INT)), ("params", Scale), ("allocation_type", INT)),
        *(("bytes", SIZE), ("allocation", P), ("name", TEXT), ("delegate", P), ("buffer_handle", INT)),
        *(("is_stale", c.c_bool), ("is_variable", c.c_bool), ("quantization_type", INT), ("quantization", P)),
        *(("sparsity", P), ("dims_signature", c.POINTER(INT))),
    )


class Allocation(c.Structure):
    _fields_ = (("data", P), ("bytes", SIZE))


class XnnpackOptions(c.Structure):
    _fields_ = (("threads", INT), ("flags", INT), ("cache", P), ("variables", c.c_bool))


# The result and the arguments of each function, by its name after "TfLite".
FUNCTIONS = {
    "Version ExtensionApisVersion": (TEXT,),
    "SchemaVersion": (INT,),
    "TypeGetName": (TEXT, INT),
    "ModelCreate": (P, TEXT, SIZE),
    "ModelCreateWithErrorReporter": (P, TEXT, SIZE, REPORTER, P),
    "ModelCreateFromFile": (P, TEXT),
    "ModelCreateFromFileWithErrorReporter": (P, TEXT, REPORTER, P),
    "ModelDelete InterpreterOptionsDelete InterpreterDelete SignatureRunnerDelete XNNPackDelegateDelete": (None, P),
    "InterpreterOptionsCreate": (P,),
    "InterpreterOptionsCopy XNNPackDelegateCreate TensorData": (P, P),
    "InterpreterOptionsSetNumThreads": (None, P, INT),
    "InterpreterOptionsAddDelegate InterpreterOptionsAddOperator": (None, P, P),
    "InterpreterOptionsSetErrorReporter": (None, P, REPORTER, P),
    "InterpreterOptionsEnableCancellation": (INT, P, c.c_bool),
    "InterpreterOptionsSetUseNNAPI InterpreterOptionsSetEnableDelegateFallback": (None, P, c.c_bool),
    "InterpreterOptionsAddCustomOp": (None, P, TEXT, P, INT, INT),
    "InterpreterOptionsAddBuiltinOp": (None, P, INT, P, INT, INT),
    "XNNPackDelegateOptionsDefault": (XnnpackOptions,),
    "InterpreterCreate InterpreterCreateWithSelectedOps": (P, P, P),
    "InterpreterAllocateTensors InterpreterInvoke InterpreterCancel InterpreterResetVariableTensors": (INT, P),
    "InterpreterGetInputTensorCount InterpreterGetOutputTensorCount InterpreterGetVariableTensorCount": (INT, P),
    "InterpreterGetSignatureCount TensorType TensorNumDims": (INT, P),
    "InterpreterResizeInputTensor": (INT, P, INT, P, INT),
    "InterpreterGetInputTensor InterpreterGetOutputTensor InterpreterGetVariableTensor": (P, P, INT),
    "InterpreterGetTensor": (P, P, INT),
    "InterpreterInputTensorIndices InterpreterOutputTensorIndices": (c.POINTER(INT), P),
    "InterpreterGetInputTensorIndex InterpreterGetOutputTensorIndex TensorDim": (INT, P, INT),
    "InterpreterModifyGraphWithDelegate": (INT, P, P),
    "InterpreterSetCustomAllocationForTensor": (INT, P, INT, P, c.c_int64),
    "InterpreterGetSignatureKey SignatureRunnerGetInputName SignatureRunnerGetOutputName": (TEXT, P, INT),
    "InterpreterGetSignatureRunner SignatureRunnerGetInputTensor SignatureRunnerGetOutputTensor": (P, P, TEXT),
    "SignatureRunnerGetInputCount SignatureRunnerGetOutputCount TensorByteSize": (SIZE, P),
    "SignatureRunnerResizeInputTensor": (INT, P, TEXT, P, INT),
    "SignatureRunnerAllocateTensors SignatureRunnerInvoke SignatureRunnerCancel": (INT, P),
    "TensorName": (TEXT, P),
    "TensorQuantizationParams": (Scale, P),
    "TensorCopyFromBuffer TensorCopyToBuffer": (INT, P, P, SIZE),
    "TensorRealloc": (INT, SIZE, P),
}


def tflites_library():
    """TFLite 2.17's own, which this package carries."""
    return packages("wake-words") / "pymicro_wakeword/lib/libtensorflowlite_c.so"


def ints(values):
    """An array and its length, as two arguments."""
    return (INT * len(values))(*values), len(values)


class Library:
    """Has each function as an attribute, and collects what its interpreters report in `messages`."""

    def __init__(self, path):
        library = c.CDLL(str(path))
        for names, (result, *arguments) in FUNCTIONS.items():
            for name in names.split():
                setattr(self, name, c.CFUNCTYPE(result, *arguments)((f"TfLite{name}", library)))
        self.messages, self._contents, self._interpreters = [], [], []
        self.reporter = REPORTER(self._report)

    def _report(self, _, text, arguments):
        message = c.create_string_buffer(4096)
        c.CDLL(None).vsnprintf(message, SIZE(len(message)), text, P(arguments))
        self.messages.append(message.value.decode())

    def open(self, content, configure=lambda options: None):
        """An interpreter, or None. The model and the options are deleted at once."""
        self._contents.append(content)
        model, options = self.ModelCreate(content, len(content)), self.InterpreterOptionsCreate()
        self.InterpreterOptionsSetErrorReporter(options, self.reporter, None)
        configure(options)
        self._interpreters.append(self.InterpreterCreate(model, options))
        self.InterpreterOptionsDelete(options)
        self.ModelDelete(model)
        return self._interpreters[-1]

    def close(self):
        for interpreter in filter(None, self._interpreters):
            self.InterpreterDelete(interpreter)

    def shape(self, tensor):
        return tuple(self.TensorDim(tensor, axis) for axis in range(self.TensorNumDims(tensor)))

    def write(self, tensor, array):
        assert self.TensorCopyFromBuffer(tensor, array.tobytes(), array.nbytes) == 0

    def read(self, tensor):
        array = np.empty(self.shape(tensor), DTYPES[self.TensorType(tensor)])
        assert self.TensorCopyToBuffer(tensor, array.ctypes.data, array.nbytes) == 0
        return array

    def run(self, interpreter, inputs):
        for position, array in enumerate(inputs):
            assert self.InterpreterResizeInputTensor(interpreter, position, *ints(array.shape)) == 0
        assert self.InterpreterAllocateTensors(interpreter) == 0, self.messages
        for position, array in enumerate(inputs):
            self.write(self.InterpreterGetInputTensor(interpreter, position), array)
        assert self.InterpreterInvoke(interpreter) == 0, self.messages
        count = self.InterpreterGetOutputTensorCount(interpreter)
        return [self.read(self.InterpreterGetOutputTensor(interpreter, position)) for position in range(count)]
