"""NNAPI through ctypes, on the library that was built with the Python package."""

import ctypes
import enum
import functools
from ctypes import byref, c_float, c_int32, c_size_t, c_uint32, c_void_p
from dataclasses import dataclass, replace

import numpy as np

from command import build_folder
from shared_data import missing


def _numbered(title, names):
    return enum.IntEnum(title, names, start=0)


Result = _numbered(
    "Result",
    """NO_ERROR OUT_OF_MEMORY INCOMPLETE UNEXPECTED_NULL BAD_DATA OP_FAILED BAD_STATE UNMAPPABLE
    OUTPUT_INSUFFICIENT_SIZE UNAVAILABLE_DEVICE MISSED_DEADLINE_TRANSIENT""",
)
Code = _numbered(
    "Code",
    """FLOAT32 INT32 UINT32 TENSOR_FLOAT32 TENSOR_INT32 QUANT8_ASYMM BOOL QUANT16_SYMM TENSOR_FLOAT16 TENSOR_BOOL8
    FLOAT16 QUANT8_PER_CHANNEL QUANT16_ASYMM QUANT8_SYMM QUANT8_SIGNED MODEL""",
)
Operation = _numbered(
    "Operation",
    """ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
    FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION
    LSTM MAX_POOL_2D MUL RELU RELU1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH BATCH_TO_SPACE_ND
    DIV MEAN PAD SPACE_TO_BATCH_ND SQUEEZE STRIDED_SLICE SUB TRANSPOSE ABS ARGMAX ARGMIN AXIS_ALIGNED_BBOX_TRANSFORM
    BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN BOX_WITH_NMS_LIMIT CAST CHANNEL_SHUFFLE
    DETECTION_POSTPROCESSING EQUAL EXP EXPAND_DIMS GATHER GENERATE_PROPOSALS GREATER GREATER_EQUAL GROUPED_CONV_2D
    HEATMAP_MAX_KEYPOINT INSTANCE_NORMALIZATION LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOG_SOFTMAX
    MAXIMUM MINIMUM NEG NOT_EQUAL PAD_V2 POW PRELU QUANTIZE QUANTIZED_16BIT_LSTM RANDOM_MULTINOMIAL REDUCE_ALL
    REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_SUM ROI_ALIGN ROI_POOLING RSQRT SELECT SIN SLICE SPLIT SQRT TILE
    TOPK_V2 TRANSPOSE_CONV_2D UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN RESIZE_NEAREST_NEIGHBOR
    QUANTIZED_LSTM IF WHILE ELU HARD_SWISH FILL RANK BATCH_MATMUL PACK MIRROR_PAD REVERSE""",
)
NONE, RELU, RELU1, RELU6 = range(4)
SAME, VALID = 1, 2

SCALAR_CODES = {"float32": Code.FLOAT32, "float16": Code.FLOAT16, "int32": Code.INT32, "bool": Code.BOOL}
TENSOR_CODES = {
    "float32": Code.TENSOR_FLOAT32,
    "float16": Code.TENSOR_FLOAT16,
    "int32": Code.TENSOR_INT32,
    "bool": Code.TENSOR_BOOL8,
    "uint8": Code.QUANT8_ASYMM,
    "int8": Code.QUANT8_SIGNED,
    "int16": Code.QUANT16_SYMM,
    "uint16": Code.QUANT16_ASYMM,
}
DTYPES = {code: np.dtype(name) for name, code in [*SCALAR_CODES.items(), *TENSOR_CODES.items()]}
DTYPES |= {Code.QUANT8_SYMM: np.dtype("int8"), Code.QUANT8_PER_CHANNEL: np.dtype("int8")}


def library_path():
    path = build_folder() / "compat/libneuralnetworks.so"
    return path if path.exists() else missing("libneuralnetworks.so is not built")


@functools.cache
def library():
    return ctypes.CDLL(str(library_path()))


class NnapiError(Exception):
    def __init__(self, result):
        super().__init__(result.name)
        self.result = result


def attempt(function, *arguments):
    """Gives the result code. Arrays are passed by address."""
    passed = [c_void_p(value.ctypes.data) if isinstance(value, np.ndarray) else value for value in arguments]
    return Result(getattr(library(), f"ANeuralNetworks{function}")(*passed))


def call(function, *arguments):
    if result := attempt(function, *arguments):
        raise NnapiError(result)


class Handle:
    """An object that `function` makes, and that is freed with this one."""

    def __init__(self, kind, function, *arguments):
        self._free = getattr(library(), f"ANeuralNetworks{kind}_free")
        self._as_parameter_ = c_void_p()
        call(function, *arguments, byref(self._as_parameter_))

    def __del__(self):
        self._free(self._as_parameter_)


class OperandType(ctypes.Structure):
    _fields_ = (("code", c_int32), ("rank", c_uint32), ("dims", c_void_p), ("scale", c_float), ("zero", c_int32))


class ChannelScales(ctypes.Structure):
    _fields_ = (("axis", c_uint32), ("count", c_uint32), ("scales", c_void_p))


@dataclass(frozen=True)
class Type:
    """A dim of 0 is unknown, and so is a tensor's shape of ()."""

    code: int
    shape: tuple = ()
    scale: float = 0
    zero: int = 0
    channel_axis: int = 0
    channel_scales: tuple = ()

    def pointer(self):
        dims = (c_uint32 * len(self.shape))(*self.shape)
        struct = OperandType(self.code, len(self.shape), ctypes.cast(dims, c_void_p), self.scale, self.zero)
        struct.keeps_alive = dims
        return ctypes.pointer(struct)

    def unshaped(self):
        """Scales for each channel need their dim."""
        return self if self.channel_scales else replace(self, shape=())


def floats(*shape):
    return Type(Code.TENSOR_FLOAT32, shape)


@dataclass(frozen=True)
class Value:
    """`array` is None for an omitted one."""

    type: Type
    array: np.ndarray | None

    def real(self):
        scales = np.float64(self.type.scale or 1)
        if self.type.channel_scales:
            later_axes = self.array.ndim - 1 - self.type.channel_axis
            scales = np.reshape(self.type.channel_scales, (-1, *[1] * later_axes))
        return (self.array.astype(np.float64) - self.type.zero) * scales


def value_of(thing):
    """Python's numbers are scalars, and its lists int32 tensors. None is an omitted float tensor."""
    if isinstance(thing, Value):
        return thing
    if thing is None:
        return Value(floats(), None)
    if isinstance(thing, list):
        return Value(Type(Code.TENSOR_INT32, np.shape(thing)), np.array(thing, np.int32) if thing else None)
    array = np.array(thing, {bool: bool, int: np.int32, float: np.float32}.get(type(thing)), order="C")
    return Value(Type((TENSOR_CODES if array.ndim else SCALAR_CODES)[array.dtype.name], array.shape), array)


def _indices(operands):
    return len(operands), (c_uint32 * len(operands))(*operands)


def _buffer(array):
    return array, c_size_t(0 if array is None else array.nbytes)


class Model(Handle):
    def __init__(self):
        super().__init__("Model", "Model_create")
        self.types, self.kept, self.operation_count = [], [], 0

    def operand(self, kind):
        call("Model_addOperand", self, kind.pointer())
        self.types.append(kind)
        index = len(self.types) - 1
        if kind.channel_scales:
            scales = np.array(kind.channel_scales, np.float32)
            channels = ChannelScales(kind.channel_axis, scales.size, scales.ctypes.data)
            call("Model_setOperandSymmPerChannelQuantParams", self, index, byref(channels))
        return index

    def constant(self, thing):
        if isinstance(thing, Model):
            index = self.operand(Type(Code.MODEL))
            call("Model_setOperandValueFromModel", self, index, thing)
            self.kept.append(thing.kept)
            return index
        value = value_of(thing)
        index = self.operand(value.type)
        call("Model_setOperandValue", self, index, *_buffer(value.array))
        self.kept.append(value.array)
        return index

    def link(self, name, inputs, outputs):
        call("Model_addOperation", self, Operation[name], *_indices(inputs), *_indices(outputs))
        self.operation_count += 1

    def apply(self, name, inputs, kind):
        """Adds an operation with one new output."""
        output = self.operand(kind)
        self.link(name, inputs, [output])
        return output

    def identify(self, inputs, outputs):
        call("Model_identifyInputsAndOutputs", self, *_indices(inputs), *_indices(outputs))
        self.inputs, self.outputs = inputs, outputs

    def finish(self, inputs, outputs, relaxed=False):
        self.identify(inputs, outputs)
        call("Model_relaxComputationFloat32toFloat16", self, ctypes.c_bool(relaxed))
        call("Model_finish", self)
        return self

    def supported(self):
        answers = (ctypes.c_bool * self.operation_count)()
        call("Model_getSupportedOperationsForDevices", self, byref(device()), 1, answers)
        return list(answers)


def device():
    handle = c_void_p()
    call("_getDevice", 0, byref(handle))
    return handle


class Compilation(Handle):
    def __init__(self, model, for_device=True, finish=True):
        if for_device:
            super().__init__("Compilation", "Compilation_createForDevices", model, byref(device()), 1)
        else:
            super().__init__("Compilation", "Compilation_create", model)
        self.model = model
        if finish:
            call("Compilation_finish", self)

    def run(self, *inputs):
        execution = Execution(self, inputs)
        call("Execution_compute", execution)
        return execution.results()


class Execution(Handle):
    """With `inputs`, it is ready to compute. Each output of unknown shape gets `room` bytes."""

    def __init__(self, compilation, inputs=None, room=1 << 16):
        super().__init__("Execution", "Execution_create", compilation)
        self.model, self.kept, self.buffers = compilation.model, [], []
        if inputs is None:
            return
        for position, value in enumerate(map(value_of, inputs)):
            self.kept.append(value.array)
            call("Execution_setInput", self, position, value.type.pointer(), *_buffer(value.array))
        for position, index in enumerate(self.model.outputs):
            kind = self.model.types[index]
            size = int(np.prod(kind.shape)) * DTYPES[kind.code].itemsize
            sized = size and (kind.shape or kind.code in SCALAR_CODES.values())
            self.buffers.append(np.full(size if sized else room, 0xA5, np.uint8))
            call("Execution_setOutput", self, position, None, *_buffer(self.buffers[-1]))

    def shape(self, position, expected=Result.NO_ERROR):
        rank = c_uint32()
        assert attempt("Execution_getOutputOperandRank", self, position, byref(rank)) == expected
        dims = (c_uint32 * rank.value)()
        assert not dims or attempt("Execution_getOutputOperandDimensions", self, position, dims) == expected
        return tuple(dims)

    def results(self):
        arrays = []
        for position, (index, buffer) in enumerate(zip(self.model.outputs, self.buffers, strict=True)):
            shape, dtype = self.shape(position), DTYPES[self.model.types[index].code]
            size = int(np.prod(shape)) * dtype.itemsize
            assert (buffer[size:] == 0xA5).all(), "it wrote behind the result"
            arrays.append(buffer[:size].view(dtype).reshape(shape))
        return arrays
