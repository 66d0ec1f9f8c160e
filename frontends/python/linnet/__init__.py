"""Runs .tflite and .circle models. `Model` is called with arrays; `Interpreter` takes the same calls as LiteRT's."""

from linnet import _native
from linnet._delegates import Delegate, load_delegate
from linnet._interpreter import Interpreter, OpResolverType, SignatureRunner
from linnet._libraries import delegate_path, tflite_c_path
from linnet._model import Model
from linnet._options import list_options
from linnet._parts import Part
from linnet._records import Node, Normalization, Option, ProgramInfo, Step, TensorDetails

__version__: str = _native.version
__all__ = [
    "Delegate",
    "Interpreter",
    "Model",
    "Node",
    "Normalization",
    "OpResolverType",
    "Option",
    "Part",
    "ProgramInfo",
    "SignatureRunner",
    "Step",
    "TensorDetails",
    "delegate_path",
    "list_options",
    "load_delegate",
    "tflite_c_path",
]
