"""The command gives the answers that the test data records for its photos and sounds."""

import json
import wave

import numpy as np
import pytest

from command import DEMO_ARGUMENTS, linnet_command, report_of
from shared_data import SHARED, or_placeholder, shared

MANIFEST = SHARED / "inputs/manifest.json"
ANSWERS = {
    f"{entry['name']}-{answer['model']}": (entry["name"], answer)
    for entry in (json.loads(MANIFEST.read_text()) if MANIFEST.exists() else [])
    for answer in entry.get("known_answers", [])
}


def test_the_demo_sees_a_star():
    score, label, *_ = linnet_command("run", *DEMO_ARGUMENTS).stdout.splitlines()[1].split()
    assert label == "star"
    assert float(score) > 0.9


@pytest.mark.parametrize("case", or_placeholder(list(ANSWERS)))
def test_known_answer(case, tmp_path):
    inputs = shared("inputs")
    name, answer = ANSWERS[case]
    source, flags = inputs / name, ["--output-dir", tmp_path, "--threads", 3]
    if "x/127.5-1" in answer["preprocessing"]:
        flags += ["--mean", 127.5, "--std", 127.5]
    if name.endswith(".wav"):
        with wave.open(str(source)) as sound:
            samples = np.frombuffer(sound.readframes(15600), "<i2") / np.float32(32768)
        np.save(source := tmp_path / "sound.npy", samples)
    if "top1_label" in answer:
        flags += ["--labels", inputs / ("yamnet_labels.txt" if name.endswith(".wav") else "imagenet_labels.txt")]

    outputs = report_of("run", shared(f"models/{answer['model']}"), source, *flags)["outputs"]
    arrays = [np.load(output["file"]) for output in outputs]
    if "top1_label" in answer:
        best = outputs[0]["top"][0]
        assert (best["index"], best["label"]) == (answer["top1_index"], answer["top1_label"])
        assert len(outputs[0]["top"]) == 5
    elif "top_class_index" in answer:
        boxes, classes, *_ = arrays
        assert classes[0, 0] == answer["top_class_index"]
        assert boxes[0, 0] == pytest.approx(answer["box_ymin_xmin_ymax_xmax"], abs=0.03)
    else:
        classes = arrays[0].argmax(axis=-1).ravel()
        shares = np.bincount(classes) / classes.size
        assert shares[1:].argmax() + 1 == answer["largest_foreground_index"]
        assert shares[1:].max() == pytest.approx(answer["pixel_share"], abs=0.03)


def test_labels_and_normalization_come_from_the_metadata():
    words = "run", shared("models/mobilenet_v1_025_224_float32.tflite"), shared("inputs/cat.bmp")
    outputs = report_of(*words)["outputs"]
    assert outputs == report_of(*words, "--mean", 127.5, "--std", 127.5)["outputs"]
    assert outputs[0]["top"][0]["label"] == "Egyptian cat"
