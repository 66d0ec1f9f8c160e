"""Writes .circle files with ONE's schema module, so independently of Linnet."""

import importlib

import flatbuffers
import numpy as np


def schema(name):
    return importlib.import_module(f"circle_schema.v0_10.circle.{name}")


def table(name, /, **fields):
    made = getattr(schema(name), f"{name}T")()
    for field, value in fields.items():
        assert hasattr(made, field), f"{name} has no field {field}"
        setattr(made, field, value)
    return made


def one_node(op, options, operands, fed, output_shape, **fields):
    """A model of one float32 operator. The first `fed` operands are its inputs, and None is an omitted one."""
    buffers, tensors, inputs = [table("Buffer")], [], []
    for position, array in enumerate(operands):
        inputs.append(-1 if array is None else len(tensors))
        if array is not None:
            buffers.append(table("Buffer", data=None if position < fed else np.frombuffer(array.tobytes(), np.uint8)))
            tensors.append(table("Tensor", name=f"in{position}", shape=list(array.shape), buffer=len(buffers) - 1))
    outputs = [len(tensors)]
    tensors.append(table("Tensor", name="out", shape=list(output_shape)))
    operator = table("Operator", inputs=inputs, outputs=outputs, builtinOptions=table(options, **fields))
    operator.builtinOptionsType = getattr(schema("BuiltinOptions").BuiltinOptions, options)
    code = getattr(schema("BuiltinOperator").BuiltinOperator, op)
    graph = table("SubGraph", name="main", tensors=tensors, operators=[operator], inputs=inputs[:fed], outputs=outputs)
    codes = [table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)]
    return table("Model", operatorCodes=codes, subgraphs=[graph], buffers=buffers)


def pack(model):
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"CIR0")
    return bytes(builder.Output())
