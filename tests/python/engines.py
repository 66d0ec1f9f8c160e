"""Runs a model on Linnet or on LiteRT, through the interface that they share."""

import numpy as np
from ai_edge_litert import interpreter as litert

import linnet
from delegate_guest import invoke_on

BACKENDS = ("cpu", "reference")


def open_linnet(content, backend="cpu", **options):
    return linnet.Interpreter(model_content=content, backends=[backend], options=options)


def open_litert(content, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES", **keywords):
    """`kernels` names an OpResolverType: AUTO is XNNPACK, and BUILTIN_REF the reference kernels."""
    resolver = litert.OpResolverType[kernels]
    return litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver, **keywords)


def read(interpreter, details):
    """LiteRT refuses to read an empty tensor."""
    if 0 in details["shape"] and isinstance(interpreter, litert.Interpreter):
        return np.zeros(details["shape"], details["dtype"])
    return interpreter.get_tensor(details["index"])


def run(interpreter, inputs):
    """Resizes to the inputs' shapes, runs once, and returns the outputs in order."""
    return [read(interpreter, port) for port in invoke_on(interpreter, inputs)]
