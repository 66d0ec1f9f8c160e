"""`linnet inspect` and `linnet bench` on a language model in its container."""

import numpy as np
import pytest

from command import linnet_command, report_of
from container_files import MAIN, litertlm
from tflite_file import ModelWriter

LAYERS, WIDTH, LENGTH, VOCABULARY, CHUNK = 3, 16, 600, 50, 8
CACHE_BYTES = LENGTH * WIDTH * 4
TOKEN_WORK = LAYERS * WIDTH * WIDTH


def add_signature(writer, key, count, table):
    """Each layer is a composite with one product, whose result goes into that layer's cache."""
    inputs = {"tokens": writer.input([count], np.int32), "input_pos": writer.input([count], np.int32)}
    outputs, x, first, start = (
        {},
        writer.tensor([count, WIDTH], np.float32),
        *(writer.tensor([], np.int32) for _ in "ab"),
    )
    writer.node("EMBEDDING_LOOKUP", [inputs["tokens"], writer.constant(table)], [x])
    writer.node("SLICE", [inputs["input_pos"], *(writer.constant(np.int32([n])) for n in (0, 1))], [first])
    writer.node("CONCATENATION", [first, writer.constant(np.int32([0]))], [start], "ConcatenationOptions")
    for name in (f"kv_cache_{layer}" for layer in range(LAYERS)):
        options = {"name": "odml.layer", "decompositionSubgraphIndex": 2}
        y = writer.tensor([count, WIDTH], np.float32)
        writer.node("STABLEHLO_COMPOSITE", [x], [x := y], "StableHLOCompositeOptions", **options)
        inputs[name], outputs[name] = writer.input([LENGTH, WIDTH], np.float32), writer.tensor([], np.float32)
        writer.node("DYNAMIC_UPDATE_SLICE", [inputs[name], x, start], [outputs[name]])
    # Unless a token at position N sees N + 1 positions, an index is out of range and the run fails.
    inputs["mask"], seen = writer.input([count, LENGTH], np.bool_), writer.tensor([], np.int32)
    writer.node("CAST", [inputs["mask"]], [flags := writer.tensor([], np.int32)])
    writer.node("SUM", [flags, writer.constant(np.int32([1]))], [seen], "ReducerOptions")
    writer.node("SUB", [seen, inputs["input_pos"]], [surplus := writer.tensor([], np.int32)], "SubOptions")
    writer.node("SQUARED_DIFFERENCE", [surplus, writer.constant(np.int32([1]))], [fault := writer.tensor([], np.int32)])
    outputs["check"] = writer.tensor([], np.float32)
    writer.node("GATHER", [writer.constant(np.float32([0])), fault], [outputs["check"]], "GatherOptions")
    writer.signature(key, inputs, outputs)
    writer.subgraph()


@pytest.fixture
def path(save):
    rng, writer = np.random.default_rng(0), ModelWriter()
    table = rng.uniform(-1, 1, (VOCABULARY, WIDTH)).astype(np.float32)
    add_signature(writer, "prefill", CHUNK, table)
    add_signature(writer, "decode", 1, table)
    operands = [writer.input([1, WIDTH], np.float32), writer.constant(table[:WIDTH])]
    writer.node("FULLY_CONNECTED", operands, [y := writer.tensor([1, WIDTH], np.float32)], "FullyConnectedOptions")
    return save("model.litertlm", litertlm([("sentencepiece", "", b"words"), ("model", MAIN, writer.finish([y]))]))


def test_inspect_lists_the_parts_and_folds_the_cache(path):
    parts = report_of("inspect", path)["parts"]
    assert parts[0] == {"kind": "sentencepiece", "name": "", "bytes": 5} and parts[1]["name"] == MAIN
    text = linnet_command("inspect", path).stdout
    assert MAIN in text and "kv_cache_1" not in text
    assert text.count(f"3 inputs 'kv_cache_*': float32 [{LENGTH}, {WIDTH}]") == 2


def test_inspect_counts_each_signatures_own_work_once(path):
    whole, decode = report_of("inspect", path), report_of("inspect", path, "--signature", "decode")
    assert [entry["multiply_adds"] for entry in whole["signatures"]] == [CHUNK * TOKEN_WORK, TOKEN_WORK]
    assert decode["multiply_adds"] == TOKEN_WORK and 4 * TOKEN_WORK < decode["bytes"] < CACHE_BYTES
    work = {row["op"]: (row["count"], row["multiply_adds"]) for row in decode["operators"] if row["multiply_adds"]}
    assert work == {"odml.layer": (LAYERS, TOKEN_WORK)}
    assert {node["subgraph"] for node in decode["nodes"]} == {1, 2}
    assert [node["op"] for node in decode["nodes"] if node["status"] == "inlined"] == ["FULLY_CONNECTED"]


@pytest.mark.parametrize(
    ("words", "count", "position"),
    [([], CHUNK, 0), (["--signature=decode"], 1, 128), (["--signature=prefill", "--position=592"], CHUNK, 592)],
)
def test_bench_feeds_valid_inputs_and_updates_the_cache_in_place(path, words, count, position):
    report = report_of("bench", path, "--runs=2", *words)
    assert report["tokens"] == {"count": count, "position": position, "cache_length": LENGTH}
    assert report["multiply_adds"] == count * TOKEN_WORK
    updates = [step["bytes"] for step in report["steps"] if "DYNAMIC_UPDATE_SLICE" in step["ops"]]
    assert len(updates) == LAYERS and max(updates) < CACHE_BYTES / 10


def test_zeros_are_not_valid_inputs_of_this_model(path):
    remarks = linnet_command("run", path, status=1).stderr
    assert "outside axis 0" in remarks and remarks.count("the cache") == 1 and "kv_cache" not in remarks


def test_the_profile_folds_the_layers(path, save):
    result = linnet_command("bench", path, "--signature=decode", "--runs=2", "--profile")
    (row,) = (line for line in result.stdout.splitlines() if "odml.layer" in line)
    assert row.split()[0] == str(LAYERS) and "bandwidth" in result.stdout and not result.stderr
    earlier = linnet_command("bench", path, "--runs=1", "--json").stdout
    for text in (earlier, earlier.replace("odml.layer", "STABLEHLO_COMPOSITE")):
        assert "against" in report_of("bench", path, "--runs=1", "--against", save("old.json", text.encode()))


def test_a_position_must_leave_room_for_the_tokens(path):
    assert "from 0 to 592" in linnet_command("bench", path, "--position=593", status=2).stderr
