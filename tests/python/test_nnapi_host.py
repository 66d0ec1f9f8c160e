"""TFLite's own NNAPI delegate drives Linnet. Linnet's log tells how many operations it ran."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import nnapi_host
from agreement import FLOAT_MODEL, assert_agrees, assert_outputs_agree
from environments import packages
from model_agreement import Expected, litert_results, model_disagreement, rounds
from nnapi_calls import library, library_path
from shared_data import shared
from test_models import subject_named
from test_op_suite import CASES, load
from tflite_file import unpack

pytestmark = pytest.mark.outside

# The least number of operations that Linnet must run. TFLite keeps some, and splits others.
MODELS = {
    "blazeface_short_128_fp16": 90,
    "dtln_stage2_hybrid": 60,
    "face_blendshapes_mlpmixer_fp16": 141,
    "kws_ds_cnn_int8": 13,
    "mnist_lstm_int8": 3,
    "mobilenet_v2_224_nchw_int8": 84,
    "movenet_lightning_192_int8": 101,
    "portrait_mobilenet_v3_256_float32": 77,
    "ssd_mobilenet_v1_300_uint8": 63,
    "wake_word_okay_nabu_int8": 39,
}
# Families of the conformance suite that TFLite hands over in some of their cases, and translates without loss.
FAMILIES = """add arg_min_max avg_pool batchmatmul concat depth_to_space div embedding_lookup equal expand_dims
    fully_connected gather hardswish l2_pool l2norm local_response_norm logical_and lstm max_pool maximum neg pack pad
    prelu reduce_min reshape resize_bilinear resize_nearest_neighbor sigmoid slice softmax split strided_slice topk
    where"""


def host_path():
    return packages("wake-words") / "pymicro_wakeword/lib/libtensorflowlite_c.so"


def operations_run(log):
    return [int(count) for count in re.findall(r"linnet: debug: NNAPI: ran (\d+) operations", log)]


@pytest.mark.parametrize("name", ["mobilenet_v2_f32", "mobilenet_v2_224_uint8"])
def test_tflite_finds_linnet_and_agrees_with_its_own_cpu_result(name, tmp_path):
    subject = subject_named(name)
    samples, paths = subject.samples(), [tmp_path / file for file in ("model.tflite", "in.npz", "out.npz")]
    paths[0].write_bytes(subject.content)
    np.savez(paths[1], *(inputs[0] for inputs in samples))
    variables = os.environ | {"LD_LIBRARY_PATH": str(library_path().parent), "LINNET_OPTIONS": "log_level=debug"}
    command = [sys.executable, nnapi_host.__file__, host_path(), *paths]
    log = subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stderr

    assert operations_run(log) == [len(subject.model.subgraphs[0].operators)] * len(samples)
    assert "reference code" not in log
    with np.load(paths[2]) as saved:
        ours, own = saved["nnapi"], saved["cpu"]
    # For a model that rounds, the bound is the distance between two CPU paths, so it needs a second one.
    second = litert_results(subject.model, subject.content, samples).paths[0] if rounds(subject.model) else own
    expected = Expected([second, own], rounds(subject.model))
    problem = model_disagreement(ours, expected)
    assert not problem, problem
    np.testing.assert_array_equal(ours.argmax(-1), own.argmax(-1))
    assert model_disagreement(np.roll(ours, 1, 1), expected), "the outputs for other inputs pass too"


@pytest.fixture
def host(monkeypatch):
    """In this process, where the loader knows the library by its name once it is loaded."""
    library()
    monkeypatch.setenv("LINNET_OPTIONS", "log_level=debug,threads=1")
    return nnapi_host.Host(host_path())


@pytest.mark.parametrize("name", MODELS)
def test_published_model_agrees(name, host, capfd):
    subject = subject_named(name)
    samples = subject.samples()
    actual = host.run_each(subject.content, samples, use_nnapi=True)
    assert sum(operations_run(capfd.readouterr().err)) >= MODELS[name] * len(samples)
    problem = model_disagreement(actual, litert_results(subject.model, subject.content, samples))
    assert not problem, problem


def test_tflite_starts_each_run_of_a_sequence_lstm_from_a_fresh_state(host, capfd):
    """Its own kernel keeps the state, but its delegate never asks for it back."""
    subject = subject_named("recommendation_lstm_float32")
    first, second = subject.samples()[:2]
    classes, scores = host.run_each(subject.content, [first, second], use_nnapi=True)
    assert sum(operations_run(capfd.readouterr().err)) == 24
    own_classes, own_scores = host.run_each(subject.content, [second], use_nnapi=False)
    np.testing.assert_array_equal(classes[1][:10], own_classes[0][:10])
    assert_agrees(scores[1], own_scores[0], FLOAT_MODEL)


def suits_the_host(model, inputs, outputs):
    """It is not told to resize, and its delegate lacks the other types."""
    graph = model.subgraphs[0]
    shapes = [graph.tensors[index].shape for index in graph.inputs]
    shapes = [() if shape is None else tuple(shape) for shape in shapes]
    plain = all(array.dtype.name in ("float32", "int32", "uint8", "int8", "bool") for array in [*inputs, *outputs])
    return plain and shapes == [array.shape for array in inputs]


@pytest.mark.parametrize("family", FAMILIES.split())
def test_conformance_family_agrees(family, host, capfd):
    shared("op-suite")
    handed_over = 0
    for case in (case for case in CASES if case.startswith(f"{family}/")):
        content, inputs, expected = load(case)
        if not suits_the_host(model := unpack(content), inputs, expected):
            continue
        try:
            actual = [runs[0] for runs in host.run_each(content, [inputs], use_nnapi=True)]
        except nnapi_host.HostError:
            # TFLite will not use its delegate on a graph with a size that depends on data.
            assert "linnet:" not in capfd.readouterr().err, case
            continue
        assert_outputs_agree(model, actual, expected)
        handed_over += bool(operations_run(capfd.readouterr().err))
    assert handed_over
