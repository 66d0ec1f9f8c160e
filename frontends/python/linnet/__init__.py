"""Runs .tflite models. `Interpreter` takes the same calls as LiteRT's."""

from linnet import _native
from linnet._interpreter import Interpreter, OpResolverType, SignatureRunner, load_delegate
from linnet._options import list_options
from linnet._records import Node, Normalization, Option, ProgramInfo, Step, TensorDetails

__version__: str = _native.version
__all__ = [
    "Interpreter",
    "Node",
    "Normalization",
    "OpResolverType",
    "Option",
    "ProgramInfo",
    "SignatureRunner",
    "Step",
    "TensorDetails",
    "list_options",
    "load_delegate",
]
