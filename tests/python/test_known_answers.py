"""The command gives the answers that the test data records for its photos and sounds."""

import json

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
def test_known_answer(case):
    inputs = shared("inputs")
    name, answer = ANSWERS[case]
    # The other models carry their labels, and all say how to scale their pixels or take them as they are.
    flags = ["--labels", inputs / "imagenet_labels.txt"] if answer["model"].startswith("mobilenet") else []
    report = report_of("run", shared(f"models/{answer['model']}"), inputs / name, "--threads", 3, *flags)
    result = report["windows"][0] if name.endswith(".wav") else report
    if "top1_label" in answer:
        best = result["outputs"][0]["top"][0]
        assert (best["index"], best["label"]) == (answer["top1_index"], answer["top1_label"])
    elif "top_class_index" in answer:
        best = result["detections"][0]
        assert (best["index"], best["label"]) == (answer["top_class_index"], answer["top_class_label"])
        assert best["box"] == pytest.approx(answer["box_ymin_xmin_ymax_xmax"], abs=0.03)
    else:
        best = next(entry for entry in result["outputs"][0]["mask"] if entry["index"])
        assert (best["index"], best["label"]) == (
            answer["largest_foreground_index"],
            answer["largest_foreground_label"],
        )
        assert best["share"] == pytest.approx(answer["pixel_share"], abs=0.03)


def test_labels_and_normalization_come_from_the_metadata():
    words = "run", shared("models/mobilenet_v1_025_224_float32.tflite"), shared("inputs/cat.bmp")
    outputs = report_of(*words)["outputs"]
    assert outputs == report_of(*words, "--mean", 127.5, "--std", 127.5)["outputs"]
    assert outputs[0]["top"][0]["label"] == "Egyptian cat"
