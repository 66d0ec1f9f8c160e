"""The packages of the optional extra are imported only once a file needs them."""

from importlib.util import find_spec


def require(module: str, package: str) -> None:
    try:
        found = find_spec(module)
    except ModuleNotFoundError:  # Its parent is missing too.
        found = None
    if not found:
        raise ModuleNotFoundError(
            f"this chat needs the package {package}: install the extra, with pip install 'linnet-runtime[chat]'",
            name=module,
        )
