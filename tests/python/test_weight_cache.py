"""Packed weights are shared and dropped, and a cache folder gives right results whatever happens to its files."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import linnet
from command import command_path
from engines import open_linnet, run
from layer_case import SAME
from tflite_file import ModelWriter

WIDTH = 256
MATRIX_BYTES = 4 * WIDTH * WIDTH
X = np.random.default_rng(0).uniform(-1, 1, (1, WIDTH)).astype(np.float32)


def matrix(seed, rows=WIDTH):
    return np.random.default_rng(seed).uniform(-0.1, 0.1, (rows, WIDTH)).astype(np.float32)


def dense_layers(*matrices):
    writer = ModelWriter()
    x = writer.input([1, WIDTH], np.float32, shapeSignature=[-1, WIDTH])
    for weights in matrices:
        y = writer.tensor([], np.float32)
        writer.node("FULLY_CONNECTED", [x, writer.constant(weights), -1], [y], "FullyConnectedOptions")
        x = y
    return writer.finish([x])


# Two files of one size that are mapped, and a small one that is read.
MODEL = dense_layers(matrix(1), matrix(2), matrix(3, rows=16))


def load(path, folder, **options):
    return linnet.Interpreter(str(path), options={"cache_dir": str(folder), **options})


def expect_right(interpreter, content=MODEL, x=X):
    np.testing.assert_array_equal(run(interpreter, [x])[0], run(open_linnet(content), [x])[0])


def files_in(folder):
    """The largest first."""
    return sorted(folder.iterdir(), key=lambda file: (-file.stat().st_size, file.name))


def versions_in(folder):
    return {file.name: (file.stat().st_ino, file.stat().st_ctime_ns) for file in folder.iterdir()}


def mapped_from(folder):
    return sum(str(folder) in line for line in Path("/proc/self/maps").read_text().splitlines())


@pytest.fixture
def path(save):
    return save("model.tflite", MODEL)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "deep" / "cache"


@pytest.mark.parametrize("from_file", [False, True])
def test_equal_weights_in_several_buffers_are_packed_once(from_file, save):
    def memory(*seeds):
        content = dense_layers(*map(matrix, seeds))
        interpreter = load(save("model.tflite", content), "none") if from_file else open_linnet(content)
        expect_right(interpreter, content)
        return interpreter.get_program_info().memory_used

    assert memory(1, 1, 1) < memory(1) + MATRIX_BYTES / 2
    assert memory(1, 2, 1) > memory(1) + MATRIX_BYTES


@pytest.mark.parametrize("place", [0, WIDTH * WIDTH // 2, -1])
@pytest.mark.parametrize("cached", [False, True])
def test_weights_that_differ_in_one_element_are_told_apart(place, cached, save, folder):
    first, second = matrix(1), matrix(1)
    second.flat[place] = 50
    interpreter = load(save("model.tflite", dense_layers(first, second)), folder if cached else "none")
    np.testing.assert_allclose(run(interpreter, [X])[0], X @ first.T @ second.T, atol=1e-4)


def test_a_second_program_packs_nothing_and_maps_the_same_files(path, folder):
    first = load(path, folder)
    expect_right(first)
    saved = versions_in(folder)
    assert mapped_from(folder) == 2
    second = load(path, folder)
    expect_right(second)
    assert versions_in(folder) == saved and mapped_from(folder) == 4
    del first, second
    assert mapped_from(folder) == 0


@pytest.mark.parametrize("options", [{}, {"cache_dir": "none"}, {"cache_dir": "named", "weight_cache_limit": 0}])
def test_no_weights_are_written_unasked(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(tmp_path))
    expect_right(open_linnet(MODEL, **options))
    assert not list(tmp_path.iterdir())


def rewrite(file, content):
    """In place, and with the old time, as `cp -p` does."""
    before = file.stat()
    file.chmod(0o644)
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def flip(file, at):
    content = bytearray(file.read_bytes())
    content[at] ^= 0x40
    rewrite(file, content)


def swap_contents(files):
    first, second = files[0].read_bytes(), files[1].read_bytes()
    rewrite(files[0], second)
    rewrite(files[1], first)


def swap_names(files):
    aside = files[0].rename(files[0].with_name("aside"))
    files[1].rename(files[0])
    aside.rename(files[1])


def each(damage):
    return lambda files: [damage(file) for file in files]


DAMAGES = {
    "emptied": each(lambda file: rewrite(file, b"")),
    "halved": each(lambda file: rewrite(file, file.read_bytes()[: file.stat().st_size // 2])),
    "extended": each(lambda file: rewrite(file, file.read_bytes() + b"x")),
    "zeroed": each(lambda file: rewrite(file, file.read_bytes()[:64].ljust(file.stat().st_size, b"\0"))),
    "first weight": each(lambda file: flip(file, 67)),
    "last weight": each(lambda file: flip(file, -1)),
    "version": each(lambda file: flip(file, 4)),
    "build": each(lambda file: flip(file, 8)),
    "contents swapped": swap_contents,
    "names swapped": swap_names,
    "removed": each(Path.unlink),
    "emptied and removed": each(lambda file: (rewrite(file, b""), file.unlink())),
    "fifos": each(lambda file: (file.unlink(), os.mkfifo(file))),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_files_are_made_again(damage, path, folder):
    expect_right(load(path, folder))
    sound = {file: file.read_bytes() for file in folder.iterdir()}
    DAMAGES[damage](files_in(folder))
    expect_right(load(path, folder))
    assert {file: file.read_bytes() for file in folder.iterdir()} == sound


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_between_runs_reaches_no_result(damage, rows, path, folder):
    interpreters = [load(path, folder), load(path, folder)]
    for interpreter in interpreters:
        expect_right(interpreter)
    DAMAGES[damage](files_in(folder))
    for interpreter in interpreters:
        expect_right(interpreter, x=X.repeat(rows, 0))


def test_damage_reaches_no_plan_of_an_earlier_shape(path, folder):
    interpreter = load(path, folder)
    for rows in 1, 9, 1, 9:
        expect_right(interpreter, x=X.repeat(rows, 0))
        DAMAGES["zeroed"](files_in(folder))


@pytest.mark.parametrize("threads", [2, 3])
def test_a_file_that_several_threads_open_gets_the_same_digests(threads, save, folder):
    content = dense_layers(matrix(1, rows=13001))
    path = save("model.tflite", content)
    expect_right(load(path, folder, threads=1), content)
    saved = versions_in(folder)
    expect_right(load(path, folder, threads=threads), content)
    assert versions_in(folder) == saved


def test_another_model_under_the_same_name_gets_its_own_weights(path, folder):
    expect_right(load(path, folder))
    changed = matrix(2)
    changed[7, 7] = 3
    other = dense_layers(matrix(1), changed, matrix(3, rows=16))
    rewrite(path, other)
    expect_right(load(path, folder), other)
    expect_right(open_linnet(other, cache_dir=str(folder)), other)
    expect_right(open_linnet(MODEL, cache_dir=str(folder)))


def test_each_instruction_set_gets_its_own_files(path, folder):
    for isa in "portable", "auto", "portable":
        np.testing.assert_array_equal(run(load(path, folder, isa=isa), [X]), run(open_linnet(MODEL, isa=isa), [X]))


def convolution(dtype):
    rng, writer = np.random.default_rng(0), ModelWriter()
    scale = {"scale": 0.05} if dtype == np.int8 else {}
    x = writer.input([1, 1, 1, 128], dtype, shapeSignature=[1, -1, -1, 128], **scale)
    weights = writer.constant(rng.integers(-3, 4, (128, 3, 3, 128)).astype(dtype), **scale)
    bias = writer.constant(np.arange(128, dtype=np.int32 if scale else dtype), **({"scale": 0.0025} if scale else {}))
    y = writer.tensor([], dtype, **scale)
    writer.node("CONV_2D", [x, weights, bias], [y], "Conv2DOptions", padding=SAME, strideH=1, strideW=1)
    return writer.finish([y])


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_files_follow_layouts_and_not_shapes(dtype, save, folder):
    content = convolution(dtype)
    path = save("model.tflite", content)
    pictures = [np.random.default_rng(n).integers(-9, 9, (1, n, n, 128)).astype(dtype) for n in range(1, 21)]
    for _ in "cold", "warm":
        interpreter = load(path, folder)
        for picture in pictures:
            expect_right(interpreter, content, picture)
    assert len(files_in(folder)) < len(pictures)


def test_the_oldest_files_make_room_and_other_files_stay(save, folder):
    limit = 3 * MATRIX_BYTES + MATRIX_BYTES // 2
    folder.mkdir(parents=True)
    notes, torn = folder / "notes.lnwt", folder / "0123456789abcdef.lnwt.0123456789abcdef"
    for file in notes, torn:
        file.write_bytes(bytes(MATRIX_BYTES))
        os.utime(file, (1, 1))
    names = []
    for seed in range(6):
        before, content = set(folder.iterdir()), dense_layers(matrix(seed))
        expect_right(load(save("model.tflite", content), folder, weight_cache_limit=limit), content)
        names.append(set(folder.iterdir()) - before)
        for file in names[-1]:
            os.utime(file, (1000 + seed, 1000 + seed))
    assert set(folder.iterdir()) == {notes}.union(*names[3:])


def test_a_model_beyond_the_limit_keeps_what_fits(path, folder, caplog):
    expect_right(load(path, folder, weight_cache_limit=3 * MATRIX_BYTES // 2))
    assert MATRIX_BYTES < sum(file.stat().st_size for file in folder.iterdir()) <= 3 * MATRIX_BYTES // 2
    assert caplog.text.count("do not fit within weight_cache_limit") == 1


def test_a_folder_that_cannot_be_made_gives_one_warning(path, caplog):
    expect_right(load(path, path / "cache"))
    assert caplog.text.count("cannot save weights") == 1 and "Not a directory" in caplog.text


def test_a_copy_of_a_filled_folder_serves_without_being_written(path, folder, tmp_path, caplog):
    expect_right(load(path, folder))
    shipped = shutil.copytree(folder, tmp_path / "shipped")
    shipped.chmod(0o555)
    before = versions_in(shipped)
    expect_right(load(path, shipped))
    assert versions_in(shipped) == before and "cannot save" not in caplog.text
    shipped.chmod(0o755)


def start_command(path, folder, **keywords):
    words = [command_path(), "bench", path, "--runs", "1", "--option", f"cache_dir={folder}"]
    return subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **keywords)


def test_writers_at_once_leave_one_sound_set_of_files(path, folder):
    for writer in [start_command(path, folder) for _ in range(4)]:
        assert "warning" not in writer.communicate()[1] and writer.returncode == 0
    saved = versions_in(folder)
    expect_right(load(path, folder))
    assert versions_in(folder) == saved and all(name.endswith(".lnwt") for name in saved)


def test_a_limit_on_file_sizes_does_not_end_the_process(path, folder):
    writer = start_command(path, folder, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert writer.communicate()[1].count("cannot save weights") == 1 and writer.returncode == 0
