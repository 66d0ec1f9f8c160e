"""Real models with bytes changed or cut off give an error or a result, and the same one by path and from memory."""

import numpy as np
import pytest

import linnet
from sampling import FULL
from shared_data import ROOT, shared
from tflite_file import unpack

MODELS = ["kws_ds_cnn_int16x8", "keyword_svdf", "mnist_lstm", "person_detect", "micro_speech"]
PARTS = 4
CHANGES = (10000 if FULL else 1000) // len(MODELS) // PARTS
LIMITS = {"memory_limit": "64M", "timeout_ms": 200, "threads": 1}


def ending(**source):
    try:
        interpreter = linnet.Interpreter(**source, options=LIMITS)
        interpreter.allocate_tensors()
        interpreter.invoke()
    except (ValueError, RuntimeError, MemoryError) as error:
        assert str(error)
        return "slow" if "timeout_ms" in str(error) else "refused"
    return "ran"


def outcome(content, path):
    path.write_bytes(content)
    endings = {ending(model_path=str(path)), ending(model_content=content)}
    assert len(endings) == 1 or "slow" in endings
    return endings.pop()


def structure_of(content):
    """The places of all bytes but the weights', of which any value will do."""
    structural = np.ones(len(content), bool)
    for buffer in unpack(content).buffers:
        if buffer.data is not None and len(buffer.data) > 64:
            structural[(start := content.find(bytes(buffer.data))) : start + len(buffer.data)] = False
    return np.flatnonzero(structural)


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("name", MODELS)
def test_changed_bytes_give_an_error_or_a_result(name, part, tmp_path):
    content = next(shared("models").glob(f"{name}*.tflite")).read_bytes()
    places, random, outcomes = structure_of(content), np.random.default_rng(part), set()
    for _ in range(CHANGES):
        changed = bytearray(content)
        for place in random.choice(places, random.integers(1, 5)):
            changed[place] = random.choice([0, 1, 127, 128, 255, random.integers(256), changed[place] ^ 4])
        outcomes.add(outcome(bytes(changed), tmp_path / "changed.tflite"))
    assert {"ran", "refused"} <= outcomes


def test_a_model_cut_at_any_length_gives_an_error_or_a_result(tmp_path):
    content = (ROOT / "tests/c/data/sampler.tflite").read_bytes()
    outcomes = [outcome(content[:length], tmp_path / "cut.tflite") for length in range(1, len(content) + 1)]
    assert outcomes[-1] == "ran" and outcomes.count("refused") > len(content) / 2
