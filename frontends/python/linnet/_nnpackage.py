"""ONE's nnpackage: a folder or a zip that holds models, and `metadata/MANIFEST` to name them."""

import json
import zipfile
import zlib
from pathlib import Path, PurePosixPath

_MANIFEST = "metadata/MANIFEST"
_JOINING_KEYS = ("pkg-inputs", "pkg-outputs", "model-connect")


def _first_model(manifest_text: bytes) -> PurePosixPath:
    try:
        manifest = json.loads(manifest_text)
    except ValueError as error:
        raise ValueError(f"its MANIFEST is not JSON: {error}") from None
    models = manifest.get("models") if isinstance(manifest, dict) else None
    if not isinstance(models, list) or not models or not isinstance(models[0], str):
        raise ValueError("its MANIFEST lists no models")
    if joining := [key for key in _JOINING_KEYS if manifest.get(key)]:
        raise ValueError(f"it joins several models with {joining[0]}, which Linnet does not do")
    types = manifest.get("model-types")
    if isinstance(types, list) and types and types[0] not in ("tflite", "circle"):
        raise ValueError(f"its model has the type {types[0]!r}; Linnet runs only tflite and circle")
    model = PurePosixPath(models[0])
    if model.is_absolute() or ".." in model.parts:
        raise ValueError(f"its model {models[0]!r} lies outside the package")
    return model


def _in_folder(folder: Path) -> str:
    found = [*folder.glob(_MANIFEST)] or [*folder.glob(f"*/{_MANIFEST}")]
    if len(found) != 1:
        raise ValueError(f"it has no {_MANIFEST}")
    root = found[0].parents[1].resolve()
    name = _first_model(found[0].read_bytes())
    model = (root / name).resolve(strict=True)
    if not model.is_relative_to(root):
        raise ValueError(f"its model {str(name)!r} lies outside the package")
    return str(model)


def _in_zip(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        entries = {PurePosixPath(name): name for name in archive.namelist()}
        manifests = [entry for entry in entries if entry.match(_MANIFEST)]
        found = [entry for entry in manifests if len(entry.parts) == 2] or [e for e in manifests if len(e.parts) == 3]
        if len(found) != 1:
            raise ValueError(f"it has no {_MANIFEST}")
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in archive.infolist()):
            raise ValueError("its entries must be stored or deflated")
        model = found[0].parents[1] / _first_model(archive.read(entries[found[0]]))
        if model not in entries:
            raise ValueError(f"it lacks its model {str(model)!r}")
        return archive.read(entries[model])


def _is_zip(path: Path) -> bool:
    """By its start: a .tflite file may have a zip at its end."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def find_model(path: str) -> str | bytes:
    """Gives the path or the content of a package's first model. Any other path is returned as it is."""
    given = Path(path)
    try:
        if path and given.is_dir():
            return _in_folder(given)
        return _in_zip(given) if given.is_file() and _is_zip(given) else path
    except PermissionError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    except (ValueError, OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"cannot open {path} as an nnpackage: {error}") from None
