"""The contents of LiteRT's module `interpreter`, for the packages in `compat`."""

from typing import Any

from linnet import _interpreter, _native
from linnet._delegates import Delegate, load_delegate
from linnet._interpreter import OpResolverType, SignatureRunner

__all__ = ["Delegate", "Interpreter", "InterpreterWithCustomOps", "OpResolverType", "SignatureRunner", "load_delegate"]


class Interpreter(_interpreter.Interpreter):
    """Also heeds LINNET_OPTIONS, since the program that makes it knows nothing of Linnet's options."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        keywords["options"] = {**(keywords.get("options") or {}), **_native.environment_options()}
        super().__init__(*arguments, **keywords)


class InterpreterWithCustomOps(Interpreter):
    """Ignores the registerers. Linnet has the common custom operators, and `allocate_tensors` names any other."""

    def __init__(self, custom_op_registerers: object = None, **keywords: Any) -> None:
        super().__init__(**keywords)
