""".litertlm and .task files open wherever a model does, and show their parts."""

import contextlib
import os
import pickle
import zipfile

import numpy as np
import pytest

import linnet
from command import assert_same, linnet_command
from container_files import EMBEDDER, MAIN, litertlm, litertlm_header, split_off_weights, task
from tflite_c import Library
from tflite_file import ModelWriter, pack, unpack

X = np.random.default_rng(0).uniform(-1, 1, (1, 256)).astype(np.float32)
TOKENIZER = bytes(range(256)) * 1100


def layer(seed, outputs=300):
    """At the default size, its file is read by pages."""
    rng, writer = np.random.default_rng(seed), ModelWriter()
    weights, bias = (writer.constant(rng.uniform(-1, 1, s).astype(np.float32)) for s in [(outputs, 256), outputs])
    y = writer.tensor([1, outputs], np.float32)
    writer.node("FULLY_CONNECTED", [writer.input(X.shape, np.float32), weights, bias], [y], "FullyConnectedOptions")
    return writer.finish([y])


FIRST, SECOND, TINY = layer(1), layer(2), layer(3, outputs=1)
LANGUAGE_MODEL = [("sentencepiece", "", TOKENIZER), ("model", EMBEDDER, SECOND), ("model", MAIN, FIRST)]
BUNDLE = {"TF_LITE_EMBEDDER": SECOND, "TF_LITE_PREFILL_DECODE": FIRST, "TOKENIZER_MODEL": TOKENIZER, "METADATA": b""}


def with_outside_weights():
    first, second = split_off_weights(FIRST), split_off_weights(SECOND)
    models = [("model", EMBEDDER, second[0]), ("model", MAIN, first[0])]
    return litertlm([*models, ("weights", MAIN, first[1]), ("weights", EMBEDDER, second[1])])


CONTAINERS = {
    "plain.litertlm": lambda: litertlm(LANGUAGE_MODEL),
    "unaligned.litertlm": lambda: litertlm(LANGUAGE_MODEL, alignment=7),
    "outside.litertlm": with_outside_weights,
    "untyped.litertlm": lambda: litertlm([("model", EMBEDDER, SECOND), ("model", "", FIRST)]),
    "plain.task": lambda: task(BUNDLE),
    "padded.task": lambda: task(BUNDLE, padding=3),
    "prefixed.task": lambda: bytes(16384) + task(BUNDLE),
    "zip64.task": lambda: task(BUNDLE, padding=4, zip64=True),
}


def assert_runs_as(model, content):
    assert_same(model(X), linnet.Model(content)(X))


@pytest.mark.parametrize("how", ["path", "mapped", "memory"])
@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_gives_its_main_model_or_the_one_that_is_named(name, how, save):
    content = CONTAINERS[name]()
    source = content if how == "memory" else save(name, content)
    assert_runs_as(linnet.Model(source, map_file=how == "mapped"), FIRST)
    assert_runs_as(linnet.Model(source, map_file=how == "mapped", part=EMBEDDER), SECOND)


@pytest.mark.parametrize("name", ["plain.litertlm", "plain.task"])
def test_the_other_front_ends_open_containers(name, save, tmp_path):
    path, expected = save(name, CONTAINERS[name]()), linnet.Model(FIRST)(X)
    linnet_command("run", path, save("x.npy", X), "--output-dir", tmp_path)
    assert_same(np.load(tmp_path / "out0.npy"), expected)
    assert list(linnet.Interpreter(str(path)).get_output_details()[0]["shape"]) == [1, 300]
    with contextlib.closing(Library(linnet.tflite_c_path())) as library:
        assert_same(library.run(library.open(path.read_bytes()), [X])[0], expected)


def test_parts_are_listed_and_read(save):
    parts = [*LANGUAGE_MODEL, ("llm_metadata", "", b"a"), ("hf_tokenizer", MAIN, b"bc"), ("data", "", b"")]
    found = linnet.Model(save("model.litertlm", litertlm(parts))).parts
    assert [(part.kind, part.name, part.read()) for part in found] == parts
    assert [part.size for part in found] == [len(data) for _, _, data in parts]
    found = linnet.Model(task(BUNDLE)).parts
    assert {part.name: part.read() for part in found} == BUNDLE
    assert [part.kind for part in found] == ["model", "model", "sentencepiece", "llm_parameters"]
    assert linnet.Model(FIRST).parts == []


def test_a_bundle_of_bundles_gives_its_first_model_and_names_the_others(caplog):
    content = task({"hands.task": task({"a.tflite": FIRST, "b.tflite": SECOND}, padding=2), "c.tflite": TINY})
    assert_runs_as(linnet.Model(content), FIRST)
    assert "'hands.task/a.tflite', 'hands.task/b.tflite', 'c.tflite'" in caplog.text
    assert_runs_as(linnet.Model(content, part="hands.task/b.tflite"), SECOND)


def test_a_flatbuffer_that_is_named_task_is_a_plain_model(save):
    assert_runs_as(linnet.Model(save("web.task", FIRST)), FIRST)


def test_a_pickle_holds_the_whole_container_and_the_choice(save):
    copy = pickle.loads(pickle.dumps(linnet.Model(save("model.litertlm", with_outside_weights()), part=EMBEDDER)))
    assert_runs_as(copy, SECOND)
    assert len(copy.parts) == 4


def test_a_changed_container_gives_no_other_parts(save):
    path = save("model.litertlm", litertlm(LANGUAGE_MODEL))
    model = linnet.Model(path)
    os.truncate(path, 0)
    path.write_bytes(litertlm([("sentencepiece", "", TOKENIZER[::-1]), *LANGUAGE_MODEL[1:]]))
    assert_runs_as(model, FIRST)
    with pytest.raises(OSError, match="has changed"):
        model.parts[0].read()


def test_buffers_behind_the_flatbuffer_count_from_the_start_of_their_part(tmp_path):
    """The part lies beyond 4 GiB in a sparse file, and the gap before it is never read."""
    model, tail, begin, room = unpack(FIRST), b"", 5 << 30, 4096
    for buffer in model.buffers[1:]:
        buffer.offset, buffer.size, tail = room + len(tail), len(buffer.data), tail + bytes(buffer.data)
        buffer.data = None
    part = pack(model).ljust(room, b"\0") + tail
    with (path := tmp_path / "large.litertlm").open("wb") as file:
        file.write(litertlm_header([("model", EMBEDDER, room, begin), ("model", MAIN, begin, begin + len(part))]))
        file.seek(begin)
        file.write(part)
    assert_runs_as(linnet.Model(path), FIRST)


def outside(keep=None, **fields):
    model, weights = split_off_weights(TINY, **fields)
    return litertlm([("model", MAIN, model), ("weights", MAIN, weights[:keep])])


def in_two_groups():
    content, weights = split_off_weights(TINY)
    model = unpack(content)
    model.externalBuffers[0].group = 0
    return litertlm([("model", MAIN, pack(model)), ("weights", MAIN, weights)])


SMALL_LITERTLM = litertlm([("model", MAIN, TINY)])
DAMAGED = {
    "header of the .litertlm file is truncated": SMALL_LITERTLM[:60],
    "truncated or damaged: it has 17000 bytes, and section 0": SMALL_LITERTLM[:17000],
    "has version 2": litertlm([("model", MAIN, TINY)], version=2),
    "holds no .tflite model": litertlm([("data", "", TINY)]),
    "more parts than the limit of 256": litertlm([("data", "", b"")] * 257, alignment=1),
    f"part '{MAIN}': the file is empty": litertlm([("model", MAIN, b"")]),
    f"part '{MAIN}': not a .tflite model": litertlm([("model", MAIN, SMALL_LITERTLM)]),
    "values are in another file": litertlm([("model", MAIN, split_off_weights(TINY)[0])]),
    "its weights, which has only 100": outside(keep=100),
    "bytes at 18446744073709551615": outside(offset=2**64 - 1),
    "packed as 'xnnpack'": outside(packing="xnnpack"),
    r"external buffer \d+ does not exist": outside(id=1),
    "several files": in_two_groups(),
    "directory is missing": task({"a.tflite": TINY})[:-30],
    "directory cannot be read": task({"a.tflite": TINY}).replace(b"PK\1\2", b"PK\1\3"),
    "'a.tflite' is compressed": task({"a.tflite": TINY}, compression=zipfile.ZIP_DEFLATED),
    "more entries than the 256": task({str(number): b"" for number in range(257)}),
    "no .tflite model in it": task({"data.pkl": b"x"}),
}


@pytest.mark.parametrize("message", DAMAGED)
def test_a_damaged_container_is_refused_with_the_cause(message):
    with pytest.raises(ValueError, match=message):
        linnet.Model(DAMAGED[message])


def test_a_part_that_does_not_exist_is_refused_with_those_that_do():
    with pytest.raises(ValueError, match=f"no model 'x'; the file has '{MAIN}'"):
        linnet.Model(SMALL_LITERTLM, part="x")
    with pytest.raises(ValueError, match="no model 'x'; the file has no parts"):
        linnet.Model(TINY, part="x")


@pytest.mark.parametrize("form", ["litertlm", "task"])
def test_any_changed_byte_of_a_container_gives_an_error_or_a_model(form):
    model, weights = split_off_weights(TINY)
    content = litertlm([("model", MAIN, model), ("weights", MAIN, weights)], alignment=16)
    if form == "task":
        content = task({"a.task": task({"a.tflite": TINY}), "METADATA": bytes(200)}, zip64=True)
    refused = 0
    for place in [*range(500), *range(len(content) - 500, len(content))]:
        for value in (0, 255):
            try:
                for part in linnet.Model(content[:place] + bytes([value]) + content[place + 1 :], threads=1).parts:
                    assert len(part.read()) == part.size
            except (ValueError, RuntimeError):
                refused += 1
    assert 100 < refused < 1900
