"""The shared libraries that the package carries for other programs."""

from pathlib import Path


def _carried(name: str, switch: str) -> str:
    path = Path(__file__).absolute().parent / name
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist: this package was built with {switch}=OFF")
    return str(path)


def delegate_path() -> str:
    """Gives the path of Linnet's TFLite delegate, for LiteRT's `load_delegate`."""
    return _carried("liblinnet_delegate.so", "LINNET_DELEGATE")


def tflite_c_path() -> str:
    """Gives the path of Linnet's `libtensorflowlite_c.so`, for bindings of TFLite's C API."""
    return _carried("compat/libtensorflowlite_c.so", "LINNET_TFLITE_C")
