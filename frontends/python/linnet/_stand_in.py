"""The contents of LiteRT's module `interpreter`, for the packages in `compat`."""

import os
import re
from typing import Any

from linnet import _interpreter
from linnet._delegates import Delegate, load_delegate
from linnet._interpreter import OpResolverType, SignatureRunner

__all__ = ["Delegate", "Interpreter", "InterpreterWithCustomOps", "OpResolverType", "SignatureRunner", "load_delegate"]


def _options_in_environment() -> dict[str, str]:
    options = {}
    # A value may be a list, so a comma ends it only where another name follows.
    for item in re.split(r",(?=[^,=]*=)", os.environ.get("LINNET_OPTIONS", "")):
        name, mark, value = (part.strip(" \t\r\n,") for part in item.partition("="))
        if mark:
            options[name] = value
        elif name:
            raise ValueError(f"LINNET_OPTIONS: {name!r} is not of the form name=value")
    return options


class Interpreter(_interpreter.Interpreter):
    """Also heeds LINNET_OPTIONS, since the program that makes it knows nothing of Linnet's options."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        keywords["options"] = {**(keywords.get("options") or {}), **_options_in_environment()}
        super().__init__(*arguments, **keywords)


class InterpreterWithCustomOps(Interpreter):
    """Ignores the registerers. Linnet has the common custom operators, and `allocate_tensors` names any other."""

    def __init__(self, custom_op_registerers: object = None, **keywords: Any) -> None:
        super().__init__(**keywords)
