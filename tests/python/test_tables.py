"""Lookups dequantize only the rows that they are asked for, and read only those of a large table."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import linnet
from command import assert_same
from engines import BACKENDS, open_linnet, open_litert, run
from layer_case import Layer, result, weights
from tflite_file import ModelWriter, pack

LOOKUPS = ["EMBEDDING_LOOKUP", "GATHER", "GATHER_ND"]
MIB = 1 << 20


def add_lookup(writer, op, table, **fields):
    """Gives the output. Its three ids are the model's input."""
    ids, rows = writer.input([3, 1] if op == "GATHER_ND" else [3], np.int32), writer.tensor([], np.float32)
    operands = [ids, table] if op == "EMBEDDING_LOOKUP" else [table, ids]
    writer.node(op, operands, [rows], "GatherOptions" if op == "GATHER" else None, **fields)
    writer.outputs([rows])
    return rows


def behind_dequantize(op, table, **fields):
    writer = Layer("DEQUANTIZE", [table], [result()]).writer()
    add_lookup(writer, op, writer.graph.outputs[0], **fields)
    return writer.finish()


def ids_for(op, *ids):
    return np.int32(ids).reshape([3, 1] if op == "GATHER_ND" else [3])


def by_blocks(rng, shape, dtype, block=32):
    scales = rng.uniform(0.5, 1, (shape[0], shape[1] // block)).astype(np.float16)
    return replace(weights(rng, shape, dtype), scale=scales, block_size=block)


def small_tables():
    rng = np.random.default_rng(0)
    for dtype in ("int8", "int4", "int2"):
        for axis in (None, 0, 1):
            yield pytest.param(weights(rng, [7, 9], dtype, axis=axis), id=f"{dtype} by axis {axis}")
    for dtype in ("int4", "int2"):
        yield pytest.param(by_blocks(rng, [7, 9], dtype, block=3), id=f"{dtype} by block")
    yield pytest.param(replace(weights(rng, [7, 9], "int8"), zero_point=-20), id="int8 with a zero point")
    yield pytest.param(replace(weights(rng, [7, 9], "uint8"), zero_point=0), id="uint8")
    yield pytest.param(weights(rng, [7, 9], "float16"), id="float16")


@pytest.mark.parametrize("op", LOOKUPS)
@pytest.mark.parametrize("table", list(small_tables()))
def test_a_lookup_takes_the_place_of_the_dequantize_before_it(op, table):
    for backend in BACKENDS:
        interpreter = open_linnet(behind_dequantize(op, table), backend)
        assert_same(run(interpreter, [ids_for(op, 6, 0, 3)])[0], np.float32(table.real()[[6, 0, 3]]))
        assert [sorted(step.nodes) for step in interpreter.get_steps()] == [[0, 1]]


def test_gathered_columns_of_a_dequantized_table_match_litert():
    content = behind_dequantize("GATHER", weights(np.random.default_rng(0), [7, 9], "int8", axis=0), axis=1)
    ids = [np.int32([8, 0, 3])]
    assert_same(run(open_linnet(content), ids)[0], run(open_litert(content), ids)[0])


def resident_bytes():
    return int(re.search(r"RssAnon:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) << 10


def write_sparse_model(path, writer, table, size, rows):
    """Puts the table's `size` bytes behind the FlatBuffer. All are 0 but `rows`, which maps offsets to bytes."""
    buffer = writer.model.buffers[writer.graph.tensors[table].buffer]
    buffer.data, buffer.offset, buffer.size = None, 8 * MIB, size
    with path.open("wb") as file:
        file.write(pack(writer.model))
        for offset, data in rows.items():
            file.seek(buffer.offset + offset)
            file.write(data)
        file.truncate(buffer.offset + size)
    return path


@pytest.mark.heavy  # A sanitizer has memory of its own.
@pytest.mark.parametrize("op", LOOKUPS)
def test_a_large_table_stays_in_the_file(op, tmp_path):
    rng = np.random.default_rng(0)
    rows, ids = by_blocks(rng, [3, 1024], "int4"), [0, 65535, 777]
    writer = Layer("DEQUANTIZE", [rows], [result()]).writer()
    (table,), (floats,) = writer.graph.operators[0].inputs, writer.graph.outputs
    stored = bytes(writer.model.buffers[writer.graph.tensors[table].buffer].data)
    scales = np.zeros((65536, 32), np.float16)
    scales[ids] = rows.scale
    writer.graph.tensors[table].shape = [65536, 1024]
    writer.graph.tensors[table].quantization.details.scales = writer.constant(scales)
    add_lookup(writer, op, floats)
    places = {512 * row: stored[512 * i : 512 * (i + 1)] for i, row in enumerate(ids)}
    path = write_sparse_model(tmp_path / "model.tflite", writer, table, 32 * MIB, places)

    before = resident_bytes()
    model = linnet.Model(path)
    assert_same(model(ids_for(op, *ids)), np.float32(rows.real()))
    assert resident_bytes() - before < 2 * MIB
    assert_same(linnet.Model(path.read_bytes())(ids_for(op, *ids)), np.float32(rows.real()))

    os.truncate(path, 0)
    assert_same(model(ids_for(op, *ids)), np.float32(rows.real()))
    with pytest.raises((RuntimeError, OSError), match="file has changed"):
        model(ids_for(op, 0, 30000, 0))


def test_constant_ids_are_looked_up_in_a_large_table_ahead_of_time(tmp_path):
    writer, row = ModelWriter(), np.arange(1024, dtype=np.float32)
    table = writer.tensor([4096, 1024], np.float32, buffer=writer.buffer(b"x"))
    found, total = (writer.tensor([1, 1024], np.float32) for _ in range(2))
    writer.node("GATHER", [table, writer.constant(np.int32([4000]))], [found], "GatherOptions")
    writer.node("FULLY_CONNECTED", [writer.input([1, 1024], np.float32), found], [total], "FullyConnectedOptions")
    writer.outputs([total])
    path = write_sparse_model(tmp_path / "model.tflite", writer, table, 16 * MIB, {4000 * 4096: row.tobytes()})
    interpreter = linnet.Interpreter(str(path))
    assert run(interpreter, [np.ones((1, 1024), np.float32)])[0] == row.sum()
    assert len(interpreter.get_steps()) == 1  # Weights that are not constant are packed by a step of their own.


def huge_table(writer, dtype):
    """Of 2^32 + 2^20 elements, so that positions overflow 32 bits with and without a sign."""
    return writer.tensor([2**22 + 2**10, 1024], dtype, buffer=writer.buffer(b"x"), scale=0.5)


@pytest.mark.parametrize("op", LOOKUPS)
@pytest.mark.parametrize(("dtype", "bits"), [("int8", 8), ("int2", 2)])
def test_a_table_may_have_more_than_2_to_the_31_elements(op, dtype, bits, tmp_path):
    writer, ids, row_bytes = ModelWriter(), [5, 2**21 + 5, 2**22 + 5], 1024 * bits // 8
    table = floats = huge_table(writer, dtype)
    if op != "EMBEDDING_LOOKUP":
        writer.node("DEQUANTIZE", [table], [floats := writer.tensor([], np.float32)])
    add_lookup(writer, op, floats)
    patterns = {8: [0x01, 0xFF, 0xFE], 2: [0x55, 0xFF, 0xAA]}[bits]  # Of 1, -1 and -2.
    places = {row * row_bytes: bytes([pattern]) * row_bytes for row, pattern in zip(ids, patterns, strict=True)}
    path = write_sparse_model(tmp_path / "model.tflite", writer, table, (2**22 + 2**10) * row_bytes, places)
    rows = linnet.Model(path, map_file=True)(ids_for(op, *ids))  # Mapped, so that the zeros are never read.
    assert_same(rows, np.float32([[0.5], [-0.5], [-1]]).repeat(1024, 1))


@pytest.mark.parametrize("use", ["output", "dequantized", "product", "product behind a DEQUANTIZE"])
def test_no_other_constant_may_have_so_many(use, tmp_path):
    writer = ModelWriter()
    table = last = huge_table(writer, "int2")
    if use in ("dequantized", "product behind a DEQUANTIZE"):
        writer.node("DEQUANTIZE", [table], [last := writer.tensor([], np.float32)])
    if use.startswith("product"):
        operands = [writer.input([1, 1024], np.float32), last]
        writer.node("FULLY_CONNECTED", operands, [last := writer.tensor([], np.float32)], "FullyConnectedOptions")
    writer.outputs([last])
    path = write_sparse_model(tmp_path / "model.tflite", writer, table, 2**30 + 2**18, {})
    with pytest.raises((ValueError, RuntimeError), match=r"over the limit of 2\^31 - 1 elements"):
        linnet.Model(path, map_file=True)(*np.zeros((len(writer.graph.inputs), 1, 1024), np.float32))
