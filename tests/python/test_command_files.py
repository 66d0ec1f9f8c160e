"""Which files the command replaces, removes and leaves alone."""

import os
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from PIL import Image

import small_models
from command import clean_environment, command_path, linnet_command, report_of
from small_models import passthrough
from tflite_file import ModelWriter

QUICK = "--num_runs=1 --min_secs=0 --warmup_min_secs=0"
BENCHMARK = f"benchmark_model --graph=m.tflite --input_layer_value_files=x:in.png {QUICK}"
# Each command reads m.tflite and in.png, and writes that file.
WRITERS = [
    ("run m.tflite in.png --draw out.png", "out.png"),
    ("run m.tflite in.png --output-dir .", "out0.npy"),
    ("run m.tflite in.png --dump .", "tensor0.npy"),
    ("run m.tflite in.png --dump .", "index.json"),
    ("run m.tflite in.png in.png --draw .", "in.png-2.png"),
    ("bench m.tflite in.png --runs 1 --report out", "out"),
    ("bench m.tflite in.png --runs 1 --trace out", "out"),
    ("ExecuteNetwork -m m.tflite -c CpuAcc -d in.png -w out", "out"),
    (f"{BENCHMARK} --output_filepath=out", "out"),
    (f"{BENCHMARK} --enable_op_profiling --profiling_output_csv_file=out", "out"),
]


@pytest.fixture(autouse=True)
def model_and_picture(save, tmp_path, monkeypatch):
    save("m.tflite", passthrough([1, 6, 8, 3], np.uint8, name="x"))
    save("in.png", Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)))
    monkeypatch.chdir(tmp_path)


def run(line, **keywords):
    return linnet_command(*line.split(), **keywords)


def refusal(line, tmp_path, status=1):
    """Its message. It must come before any result, and leave every file as it was."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    result = run(line, status=status)
    assert contents() == before
    assert not [word for word in ("output 0", "median", "Inference") if word in result.stdout]
    return result.stderr


@pytest.mark.parametrize(("line", "name"), WRITERS)
def test_only_its_own_outputs_are_replaced_without_force(line, name, save, tmp_path):
    path = save(name, b"precious")
    assert "--force" in refusal(line, tmp_path)
    run(f"{line} --force")
    first = path.stat().st_ino
    assert path.read_bytes() != b"precious"
    with open(path):  # It keeps the inode from being used again.
        run(line)
    assert path.stat().st_ino != first
    with open(path, "ab") as stream:
        stream.write(b"a note")
    assert "not as linnet wrote it" in refusal(line, tmp_path)


@pytest.mark.parametrize(("line", "name"), WRITERS)
def test_an_input_is_known_through_links(line, name, tmp_path):
    for link, source in ((os.link, "m.tflite"), (os.symlink, "in.png")):
        link(source, name)
        assert "is an input" in refusal(line, tmp_path)
        os.remove(name)


def test_an_earlier_output_is_kept_while_it_is_an_input(save, tmp_path):
    run("run m.tflite in.png --draw out.png --output-dir out")
    run("ExecuteNetwork -m m.tflite -c CpuAcc -w y.txt")
    save("old.json", run("bench m.tflite --runs 1 --json").stdout.encode())
    shutil.copy("m.tflite", save("package/metadata/MANIFEST", b'{"models": ["m.tflite"]}').parents[1])
    for line in (
        "run m.tflite out.png --draw out/../out.png",
        "run m.tflite out/out0.npy --output-dir out",
        "ExecuteNetwork -m m.tflite -c CpuAcc -w y.txt -C ./y.txt",
        "bench m.tflite --against old.json --trace old.json",
        "bench package --report package/m.tflite",
        "bench package --report package/metadata/MANIFEST",
    ):
        assert "is an input" in refusal(line, tmp_path)


def test_an_output_that_was_renamed_or_made_read_only_is_the_users(tmp_path):
    run("run m.tflite in.png --draw a.png")
    os.chmod("a.png", 0o444)
    assert "read-only" in refusal("run m.tflite in.png --draw a.png", tmp_path)
    os.chmod("a.png", 0o644)
    os.rename("a.png", "b.png")
    assert "--force" in refusal("run m.tflite in.png --draw b.png", tmp_path)


def test_outputs_that_cannot_be_written_are_refused_first(tmp_path):
    assert "both" in refusal("bench m.tflite --report x --trace ./x", tmp_path, status=2)
    assert "cannot write" in refusal("bench m.tflite --report absent/x", tmp_path)
    assert "cannot make" in refusal("run m.tflite in.png in.png --output-dir .", tmp_path)


def test_devices_and_empty_files_need_no_force(save):
    path = save("reserved", b"")
    run("bench m.tflite --runs 1 --report /dev/null --trace reserved")
    assert b"traceEvents" in path.read_bytes()


def test_outputs_are_known_on_a_file_system_without_attributes(save, tmp_path):
    source = save("plain.c", b"int setxattr(void) { return -1; }")
    subprocess.run(["cc", "-w", "-shared", "-fPIC", source, "-o", "plain.so"], check=True, env=clean_environment())
    environment = clean_environment() | {"LD_PRELOAD": "./plain.so", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    for _ in range(2):
        subprocess.run([command_path(), "run", "m.tflite", "--output-dir", "out"], check=True, env=environment)
    assert sorted(os.listdir("out")) == [".out0.npy.linnet", "out0.npy"]
    save("out/out0.npy", np.zeros(3))
    assert "--force" in refusal("run m.tflite --output-dir out", tmp_path)


def arrays_in(folder):
    return sorted(path.name for path in folder.glob("*.npy"))


def test_a_folder_holds_the_results_of_one_run(save, tmp_path):
    model = ModelWriter()
    sound, state = model.input([50], np.float32), model.input([1], np.float32, shapeSignature=[-1])
    model.node("CONCATENATION", [state, sound], [heard := model.tensor([51], np.float32)], "ConcatenationOptions")
    save("growing.tflite", model.finish([heard, sound]))
    soundfile.write("x.wav", np.zeros(100), 16000)
    save("out/other.npy", np.zeros(1))
    run("run growing.tflite x.wav --feedback 0=1 --output-dir out --dump out")
    assert {"out0_window1.npy", "out1.npy", "tensor2_2.npy"} <= set(arrays_in(tmp_path / "out"))
    run("run m.tflite --output-dir out --dump out")
    assert arrays_in(tmp_path / "out") == ["other.npy", "out0.npy", "tensor0.npy"]
    save("out/out7.npy", np.zeros(1))
    assert "out7.npy" in refusal("run m.tflite --output-dir out", tmp_path)
    run("run m.tflite --output-dir out --force")
    assert arrays_in(tmp_path / "out") == ["other.npy", "out0.npy", "tensor0.npy"]


def test_a_failed_run_keeps_the_earlier_outputs(save, tmp_path):
    save("loop.tflite", small_models.loop_while_true())
    run("run m.tflite in.png --output-dir out")
    save("true.txt", b"1")
    refusal("run loop.tflite true.txt --option timeout_ms=1 --output-dir out", tmp_path)


@pytest.mark.parametrize("flags", ["--draw photos", "--output-dir photos/out", "--dump photos/out"])
def test_results_under_an_input_folder_are_no_inputs(flags):
    os.mkdir("photos")
    shutil.copy("in.png", "photos")
    for later in (flags, flags, ""):
        results = report_of("run", "m.tflite", "photos", *later.split())["results"]
        assert [entry["file"] for entry in results] == ["photos/in.png"]
    with open("photos/results.txt", "w") as stream:
        run("run m.tflite photos", stdout=stream)


def test_a_folder_of_results_can_feed_the_next_model():
    run("run m.tflite in.png --output-dir first")
    for _ in range(2):
        results = report_of("run", "m.tflite", "first", "--output-dir", "first/next")["results"]
        assert [entry["file"] for entry in results] == ["first/out0.npy"]
