"""Which models a benchmark's `--models` means, and their files."""

import argparse
import lzma
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from model_zoo import MODELS, model_bytes
from random_llm import random_llm
from shared_data import SHARED

GENERATED = "random_1b_int4"
_ONLY_FOR_BENCH_LLM = "^smollm2"


def speed_suite() -> list[str]:
    listing = SHARED / "speed-suite.txt"
    return [Path(line).name.partition(".")[0] for line in listing.read_text().split()] if listing.exists() else []


def _modern_models() -> list[str]:
    return sorted(path.name.partition(".")[0] for path in SHARED.glob("modern-models/*.tflite*"))


def modern_suite() -> list[str]:
    """Transformers and other recent exports."""
    return [name for name in _modern_models() if not re.search(_ONLY_FOR_BENCH_LLM, name)]


def published_suite() -> list[str]:
    """All published models that run, from microseconds up."""
    return [name for name in MODELS if not name.startswith("refuse_")]


def language_models() -> list[str]:
    return [*(name for name in _modern_models() if re.search(f"{_ONLY_FOR_BENCH_LLM}|qwen", name)), GENERATED]


def choose_models(parser: argparse.ArgumentParser, words: Sequence[str], names: Sequence[str]) -> list[str]:
    """Each word is a .tflite file, or a pattern for the names."""
    files = [word for word in words if word.endswith(".tflite")]
    patterns = [word for word in words if word not in files]
    chosen = [name for name in names if any(re.search(pattern, name) for pattern in patterns)] + files
    if not chosen and not SHARED.exists():
        parser.error(f"{SHARED} does not exist; set LINNET_TEST_DATA to the test data")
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
        write_whole(path, random_llm() if source == GENERATED else model_bytes(source))
    return path


def container_path(source: str, cache: Path) -> Path | None:
    """The .litertlm file of the same name as a model, if there is one."""
    path, packed = model_path(source, cache).with_suffix(".litertlm"), SHARED / f"modern-models/{source}.litertlm.xz"
    if not path.exists() and packed.exists():
        write_whole(path, lzma.decompress(packed.read_bytes()))
    return path if path.exists() else None
