"""The stand-ins for ExecuteNetwork and benchmark_model."""

import csv
import re
import subprocess

import numpy as np
import pytest

import small_models
from command import DEMO_MODEL, clean_environment, command_path, linnet_command, report_of
from shared_data import shared
from small_models import passthrough

QUICK = ["--num_runs=3", "--min_secs=0", "--warmup_min_secs=0"]
NUMBER = r"[\d.e+]+"


def execute(model, *words, **keywords):
    return linnet_command("ExecuteNetwork", "-m", model, "-c", "CpuAcc", *words, **keywords)


def tensors_in(result):
    return [line for line in result.stdout.splitlines() if " time: " not in line]


def test_execute_network_prints_outputs_and_times(save):
    result = execute(save("m.tflite", small_models.double_then_add_one()))
    assert tensors_in(result) == ["y: 1.000000 1.000000 1.000000 "]
    assert re.search(r"^Inference time: \d+\.\d\d ms$", result.stdout, re.MULTILINE)
    (line,) = tensors_in(execute(shared("models/mobilenet_v2_224_uint8.tflite")))
    assert re.fullmatch(r"output: (\d+ ){1001}", line)


def test_backends_and_options_are_translated():
    flags = [
        "--compute=CpuRef",
        "--number-of-threads",
        3,
        "--enable-fast-math",
        "--infer-output-shape",
        "-T",
        "delegate",
        "-N",
    ]
    report = report_of("ExecuteNetwork", "--model-path", DEMO_MODEL, "-c", "CpuAcc", *flags)
    assert (report["backends"], report["threads"]) == (["cpu", "reference"], 3)
    assert report_of("ExecuteNetwork", "-m", DEMO_MODEL, "-c", "CpuRef")["backends"] == ["reference"]
    assert "--no-such-thing is unknown" in execute(DEMO_MODEL, "--no-such-thing", "-f", "tflite-binary").stderr
    for words in (["-m", DEMO_MODEL], ["-c", "CpuAcc"], ["-m", DEMO_MODEL, "-c", "Abacus"]):
        linnet_command("ExecuteNetwork", *words, status=2)


def test_input_files_are_ordered_reshaped_and_cycled(save):
    model = save("m.tflite", small_models.subtract_or_negate())
    # Each has as many bytes as the tensor, and must still be read as text.
    files = ",".join(
        str(save(f"data{i}", text.ljust(12))) for i, text in enumerate([b"1 2 3", b"5,5,5", b"0:0:1", b"9\t9\n9"])
    )
    result = execute(model, "-i", "subtract_b:0,subtract_a:0", "-s", "3:3", "-d", files, "-I", 3)
    assert [[float(word) for word in line.split()[1:]] for line in tensors_in(result)] == [
        [4, 3, 2],
        [9, 9, 8],
        [4, 3, 2],
    ]
    assert result.stdout.count("Inference time") == 3
    assert tensors_in(execute(model, "-x", 1, "-d", save("x.txt", b"1 -2"))) == ["tensor1: -1 2 "]
    assert "no multiple" in execute(model, "-d", save("x.txt", b"1 2"), status=1).stderr


def test_quantizing_writing_and_comparing(save, tmp_path):
    model, x = save("m.tflite", passthrough([2], np.uint8, scale=0.5, zero_point=10, name="y")), save("x.txt", b"1 4")
    assert tensors_in(execute(model, "-d", x, "-q")) == ["y: 12 18 "]
    assert tensors_in(execute(model, "-d", x, "-l")) == ["y: -4.500000 -3.000000 "]
    for name in ("y.txt", "y.npy"):
        assert tensors_in(execute(model, "-d", x, "-N", "-w", tmp_path / name)) == []
        assert tensors_in(execute(model, "-d", x, "-N", "-C", tmp_path / name)) == [
            "Byte level root mean square error: 0"
        ]
        assert tensors_in(execute(model, "-N", "-C", tmp_path / name)) == [
            f"Byte level root mean square error: {np.sqrt((81 + 36) / 2):g}"
        ]
    assert ((tmp_path / "y.txt").read_text().split(), np.load(tmp_path / "y.npy").tolist()) == (["1", "4"], [1, 4])


def test_comparing_floats_with_text_and_with_another_backend(save, tmp_path):
    x = save("x.npy", np.random.default_rng(0).random((1, 32, 32, 3), np.float32))

    def error(*flags):
        return float(tensors_in(execute(DEMO_MODEL, "-d", x, "-N", *flags))[0].split(": ")[1])

    execute(DEMO_MODEL, "-d", x, "-w", tmp_path / "y.txt")
    assert error("-C", tmp_path / "y.txt") == error("-B", "CpuAcc") == 0
    assert error("-B", "CpuRef") == error("-A") > 0


def test_intermediate_layers_and_the_threshold(save):
    model = save("m.tflite", small_models.double_then_add_one())
    assert (
        tensors_in(execute(model, "-p", "-N", "-d", save("x.txt", b"1 2 3")))[0]
        == "doubled: 2.000000 4.000000 6.000000 "
    )
    execute(model, "-r", 1e9)
    assert "threshold" in execute(model, "-r", 1e-9, status=1).stderr


def test_benchmark_model_prints_the_lines_that_scripts_match():
    delegate = ["--external_delegate_path=liblinnet_delegate.so", "--external_delegate_options=backends:CpuAcc"]
    result = linnet_command("benchmark_model", f"--graph={DEMO_MODEL}", "--num_threads=2", *delegate, *QUICK)
    assert not result.stderr
    for line in (
        rf"The input model file size \(MB\): {DEMO_MODEL.stat().st_size / 1e6:g}",
        rf"Initialized session in {NUMBER}ms\.",
        *(rf"count={count} first=\d+ curr=\d+ min=\d+ max=\d+ avg={NUMBER} std=\d+" for count in (1, 3)),
        r"Inference timings in us: Init: \d+, First inference: \d+, "
        rf"Warmup \(avg\): {NUMBER}, Inference \(avg\): {NUMBER}",
        rf"Memory footprint delta from the start of the tool \(MB\): init={NUMBER} overall={NUMBER}",
    ):
        assert re.search(f"^INFO: {line}$", result.stdout, re.MULTILINE), line


def test_the_delegates_options_apply_to_linnet():
    def setup(*flags):
        report = report_of("benchmark_model", "--graph", DEMO_MODEL, "--dry_run=true", *flags)
        assert report["inference"]["count"] == 0
        return report["backends"][0], report["threads"], report["isa"]

    assert setup("--use_xnnpack=false", "--use_nnapi=false")[:2] == ("cpu", 1)
    options = "--external_delegate_options=number-of-threads:3;backends:CpuRef;isa:portable;"
    assert setup("--num_threads=2", options) == ("reference", 3, "portable")
    linnet_command("benchmark_model", f"--graph={DEMO_MODEL}", "--external_delegate_options=nonsense:1", status=2)


def test_benchmark_inputs_and_outputs(save, tmp_path):
    words = ["benchmark_model", f"--graph={save('m.tflite', small_models.subtract_or_negate())}", *QUICK]
    words += [f"--output_filepath={tmp_path / 'y'}"]
    a = save("a:1.bin", np.float32([10, 20, 30]).tobytes())
    for name in ("subtract_a\\:0", "subtract_a:0", "a"):
        shapes = ["--input_layer=a,subtract_b:0", "--input_layer_shape=3:3"]
        linnet_command(
            *words, *shapes, f"--input_layer_value_files={name}:{a}", "--input_layer_value_range=subtract_b:0,2,2"
        )
        assert np.fromfile(tmp_path / "y", np.float32).tolist() == [8, 18, 28]
    linnet_command(*words, "--signature_to_run_for=negate", "--input_layer_value_range=x,5,5")
    assert np.fromfile(tmp_path / "y", np.int32).tolist() == [-5, -5]


def test_the_operator_profile_and_full_delegation(save, tmp_path):
    words = (
        "benchmark_model",
        f"--graph={DEMO_MODEL}",
        *QUICK,
        "--enable_op_profiling=true",
        "--require_full_delegation=true",
    )
    assert re.search(r"Summary by node type.*\n\s+CONV_2D\s+3\s", linnet_command(*words).stdout, re.DOTALL)
    linnet_command(*words, f"--profiling_output_csv_file={tmp_path / 'p.csv'}")
    assert ["CONV_2D", "3"] in [row[:2] for row in csv.reader((tmp_path / "p.csv").read_text().splitlines())]
    detector = f"--graph={shared('models/ssd_mobilenet_v1_300_uint8.tflite')}"
    assert "PostProcess" in linnet_command(*words, detector, status=1).stderr


@pytest.mark.parametrize(
    ("name", "words", "line"),
    [
        ("ExecuteNetwork", ["-m", DEMO_MODEL, "-c", "CpuAcc"], "Inference time"),
        ("benchmark_model", [f"--graph={DEMO_MODEL}", *QUICK], "Inference timings"),
    ],
)
def test_a_link_of_the_tools_name_stands_in_for_it(name, words, line, tmp_path):
    (tmp_path / name).symlink_to(command_path())
    for arguments, expected in ((words, line), (["--help"], "Usage")):
        assert expected in subprocess.check_output([tmp_path / name, *arguments], text=True, env=clean_environment())
