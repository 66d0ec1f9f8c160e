"""Finds the model in one of ONE's nnpackages. The rules are the command's, in C; this module only unpacks zips."""

import contextlib
import os
import zipfile
from collections.abc import Iterator

from linnet import _native, _options


@contextlib.contextmanager
def _unpacking(path: str) -> Iterator[None]:
    """Makes a ValueError of any failure, since zipfile and each of its decompressors have errors of their own."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"cannot open {path} as an nnpackage: {error}") from None


def _model_in_folder(path: str) -> tuple[str, str]:
    model_path, warning = _native.find_folder_model(os.fsencode(path))
    return os.fsdecode(model_path), warning


def _model_in_zip(path: str) -> tuple[bytes, str]:
    with _unpacking(path):
        archive = zipfile.ZipFile(path)

    def unpack(index: int) -> bytes:
        with _unpacking(path):
            return archive.read(archive.infolist()[index])

    with archive:
        names = tuple(name.encode() for name in archive.namelist())
        manifest = unpack(_native.find_zip_manifest(os.fsencode(path), names))
        model, warning = _native.find_zip_model(os.fsencode(path), names, manifest)
        return unpack(model), warning


def find_model(path: str) -> str | bytes:
    """Gives the path or the content of a package's first model. Any other path is returned as it is."""
    model: str | bytes
    if os.path.isdir(path):
        model, warning = _model_in_folder(path)
    elif os.path.isfile(path) and _native.is_nnpackage_zip(os.fsencode(path)):
        model, warning = _model_in_zip(path)
    else:
        return path
    if warning:
        _options.warn(warning)
    return model
