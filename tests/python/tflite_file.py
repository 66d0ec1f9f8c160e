"""Writes and reads .tflite files with LiteRT's schema module, so independently of Linnet.

A model of one operator:

    model = ModelWriter()
    x = model.input([1, 4], np.float32)
    y = model.tensor([1, 4], np.float32)
    model.node("ADD", [x, model.constant(np.ones(4, np.float32))], [y], "AddOptions", fusedActivationFunction=1)
    content = model.finish(outputs=[y])
"""

import copy

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPE_NAMES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
_LAST_SMALL_CODE = 127


def _from_fields(table, **fields):
    """Fills a schema object, refusing names that it lacks: they would be dropped without a word."""
    for name, value in fields.items():
        if not hasattr(table, name):
            raise AttributeError(f"{type(table).__name__} has no field {name}; it has {list(vars(table))}")
        setattr(table, name, value)
    return table


def _type_code(dtype):
    if not isinstance(dtype, str):
        dtype = "string" if np.dtype(dtype).kind in "SUO" else np.dtype(dtype).name
    return getattr(schema.TensorType, dtype.upper())


def _stored(array):
    if array.dtype.kind not in "SUO":
        return array.tobytes()
    strings = [item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()]
    offsets = 4 * (len(strings) + 2) + np.cumsum([0, *map(len, strings)])
    return np.array([len(strings), *offsets], "<i4").tobytes() + b"".join(strings)


def pack(model):
    """The bytes of a schema.ModelT."""
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def unpack(content):
    """The schema.ModelT of a file's bytes."""
    return schema.ModelT.InitFromPackedBuf(content, 0)


def op_name(model, operator):
    code = model.operatorCodes[operator.opcodeIndex]
    return code.customCode.decode() if code.customCode else OP_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]


def scales_of(tensor):
    given = tensor.quantization.scale if tensor.quantization else None
    return np.zeros(0, np.float32) if given is None else np.asarray(given)


def is_constant(model, tensor):
    data = model.buffers[tensor.buffer].data
    return data is not None and len(data) > 0


def single_node_model(model, operator, shapes):
    """Cuts one operator of subgraph 0 out as a model of its own. `shapes` gives its computed tensors' shapes.

    Returns that model and the original indices of its inputs.
    """
    writer = ModelWriter()
    writer.model.operatorCodes = [model.operatorCodes[operator.opcodeIndex]]
    graph, renumbered, fed = writer.graph, {-1: -1}, []
    intermediates = [] if operator.intermediates is None else operator.intermediates
    for index in map(int, [*operator.inputs, *operator.outputs, *intermediates]):
        if index in renumbered:
            continue
        renumbered[index] = len(graph.tensors)
        tensor = copy.copy(model.subgraphs[0].tensors[index])
        graph.tensors.append(tensor)
        if is_constant(model, tensor):
            tensor.buffer = writer.buffer(model.buffers[tensor.buffer].data)
            continue
        tensor.buffer, tensor.shape, tensor.shapeSignature = 0, shapes.get(index, tensor.shape), None
        if index in operator.inputs and not tensor.isVariable:
            graph.inputs.append(renumbered[index])
            fed.append(index)
    node = copy.copy(operator)
    node.opcodeIndex = 0
    node.inputs = [renumbered[int(index)] for index in operator.inputs]
    node.outputs = graph.outputs = [renumbered[int(index)] for index in operator.outputs]
    node.intermediates = [renumbered[int(index)] for index in intermediates]
    graph.operators.append(node)
    return writer.model, fed


class ModelWriter:
    """Builds a model. Tensors and nodes go to the current subgraph, and are named by their indices in it."""

    def __init__(self):
        self.model = _from_fields(
            schema.ModelT(), version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()], signatureDefs=[]
        )
        self.subgraph()

    def subgraph(self):
        """Starts another subgraph, and returns its index."""
        self.graph = _from_fields(schema.SubGraphT(), tensors=[], operators=[], inputs=[], outputs=[])
        self.model.subgraphs.append(self.graph)
        return len(self.model.subgraphs) - 1

    def buffer(self, data):
        self.model.buffers.append(_from_fields(schema.BufferT(), data=np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def tensor(self, shape, dtype, *, name=None, scale=None, zero_point=0, axis=0, **fields):
        """`dtype` is NumPy's, or a name such as "int4". `fields` are TensorT's, such as isVariable=True."""
        index = len(self.graph.tensors)
        tensor = _from_fields(schema.TensorT(), shape=[int(size) for size in shape], type=_type_code(dtype), **fields)
        tensor.name = f"tensor{index}" if name is None else name
        if scale is not None:
            scales = np.atleast_1d(np.asarray(scale, np.float32))
            zero_points = np.broadcast_to(zero_point, scales.shape).astype(np.int64)
            tensor.quantization = _from_fields(
                schema.QuantizationParametersT(), scale=scales, zeroPoint=zero_points, quantizedDimension=axis
            )
        self.graph.tensors.append(tensor)
        return index

    def input(self, shape, dtype, **details):
        self.graph.inputs.append(self.tensor(shape, dtype, **details))
        return self.graph.inputs[-1]

    def constant(self, values, **details):
        array = np.asarray(values)
        return self.tensor(array.shape, array.dtype, buffer=self.buffer(_stored(array)), **details)

    def node(self, op, inputs, outputs, options=None, *, version=1, custom_options=None, **fields):
        """`op` is a builtin's name, or else a custom one. `options` names a table such as "AddOptions"."""
        builtin = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
        code = _from_fields(schema.OperatorCodeT(), builtinCode=builtin, version=version)
        code.deprecatedBuiltinCode = min(builtin, _LAST_SMALL_CODE)
        code.customCode = op if builtin == schema.BuiltinOperator.CUSTOM else None
        operator = _from_fields(schema.OperatorT(), inputs=list(inputs), outputs=list(outputs))
        operator.opcodeIndex = len(self.model.operatorCodes)
        if custom_options is not None:
            operator.customOptions = np.frombuffer(bytes(custom_options), np.uint8)
        if options or fields:
            table = _from_fields(getattr(schema, f"{options}T")(), **fields)
            if hasattr(schema.BuiltinOptions, options):
                operator.builtinOptionsType, operator.builtinOptions = getattr(schema.BuiltinOptions, options), table
            else:
                operator.builtinOptions2Type, operator.builtinOptions2 = getattr(schema.BuiltinOptions2, options), table
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return operator

    def outputs(self, indices):
        self.graph.outputs = list(indices)

    def signature(self, key, inputs, outputs):
        """Names the current subgraph; `inputs` and `outputs` map names to tensors. The latter become its outputs."""

        def named(tensors):
            return [_from_fields(schema.TensorMapT(), name=name, tensorIndex=index) for name, index in tensors.items()]

        self.outputs(outputs.values())
        signature = _from_fields(schema.SignatureDefT(), signatureKey=key, inputs=named(inputs), outputs=named(outputs))
        signature.subgraphIndex = len(self.model.subgraphs) - 1
        self.model.signatureDefs.append(signature)

    def finish(self, outputs=None):
        """The file's bytes. `outputs` are the current subgraph's."""
        if outputs is not None:
            self.outputs(outputs)
        return pack(self.model)
