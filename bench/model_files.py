"""Which models a benchmark's `--models` means, and their files."""

import argparse
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from model_zoo import model_bytes
from shared_data import SHARED


def modern_models(pattern: str = "") -> list[str]:
    """The names of the transformers and other recent exports in the test data."""
    names = sorted(path.name.partition(".")[0] for path in SHARED.glob("modern-models/*.tflite*"))
    return [name for name in names if re.search(pattern, name)]


def choose_models(parser: argparse.ArgumentParser, words: Sequence[str], names: Sequence[str]) -> list[str]:
    """Each word is a .tflite file, or a pattern for the names."""
    files = [word for word in words if word.endswith(".tflite")]
    patterns = [word for word in words if word not in files]
    chosen = [name for name in names if any(re.search(pattern, name) for pattern in patterns)] + files
    if not chosen and not names:
        parser.error(f"{SHARED} lacks the models; set LINNET_TEST_DATA to the test data")
    if not chosen:
        parser.error(f"no model matches; there are {', '.join(names)}")
    return chosen


def write_whole(path: Path, content: bytes) -> None:
    """A run that is stopped, or another beside it, never sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    Path(file.name).replace(path)


def model_path(source: str, cache: Path) -> Path:
    """Named models are kept in the cache, since unpacking the large ones is slow."""
    if source.endswith(".tflite"):
        return Path(source).resolve()
    path = cache / f"{source}.tflite"
    if not path.exists():
        write_whole(path, model_bytes(source))
    return path
