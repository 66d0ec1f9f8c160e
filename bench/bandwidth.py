"""How fast the memory can be read, and how much of it a language model must read for one token."""

import mmap
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from tflite_file import OP_NAMES

BYTES_READ = 512 << 20  # Far more than a last-level cache holds.
ROW_FLOATS = 4096
REPEATS = 3
TABLE_OPERANDS = {"GATHER": 0, "EMBEDDING_LOOKUP": 1}


def read_bandwidth(threads: int) -> float:
    """Bytes a second, by the faster of a reduction, which reads one stream, and BLAS, which reads several."""
    parts = np.array_split(np.ones((BYTES_READ // 4 // ROW_FLOATS, ROW_FLOATS), np.float32), threads)
    vector = np.ones(ROW_FLOATS, np.float32)
    readers: list[Callable[[NDArray[np.float32]], object]] = [np.max, lambda part: part @ vector]
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for reader in readers * REPEATS:
            start = time.perf_counter()
            list(pool.map(reader, parts))
            seconds.append(time.perf_counter() - start)
    return BYTES_READ / min(seconds)


class Weights(NamedTuple):
    size: int
    are_quantized: bool


def _blockwise_operands(tensor: Any) -> list[int]:
    quantization = tensor.Quantization()
    if not quantization or quantization.DetailsType() != schema.QuantizationDetails.BlockwiseQuantization:
        return []
    blockwise = schema.BlockwiseQuantization()
    blockwise.Init(quantization.Details().Bytes, quantization.Details().Pos)
    return [index for index in (blockwise.Scales(), blockwise.ZeroPoints()) if index >= 0]


def _whole_operands(model: Any, graph: Any) -> set[int]:
    """The tensors that a subgraph's nodes read, but for tables in which they only look up a row."""
    operands = set()
    for node in map(graph.Operators, range(graph.OperatorsLength())):
        code = model.OperatorCodes(node.OpcodeIndex())
        table = TABLE_OPERANDS.get(OP_NAMES[max(code.BuiltinCode(), code.DeprecatedBuiltinCode())])
        operands |= {node.Inputs(position) for position in range(node.InputsLength()) if position != table}
    operands.discard(-1)
    return operands.union(*(_blockwise_operands(graph.Tensors(index)) for index in operands))


def decoding_weights(path: Path) -> Weights:
    """The constants that `decode` reads whole, as the file stores them."""
    with path.open("rb") as file:
        model = schema.Model.GetRootAs(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
    signatures = map(model.SignatureDefs, range(model.SignatureDefsLength()))
    graph = model.Subgraphs(next(entry for entry in signatures if entry.SignatureKey() == b"decode").SubgraphIndex())
    tensors = [graph.Tensors(index) for index in _whole_operands(model, graph)]
    buffers = map(model.Buffers, {tensor.Buffer() for tensor in tensors})
    quantizations = filter(None, (tensor.Quantization() for tensor in tensors))
    return Weights(
        sum(buffer.DataLength() or buffer.Size() for buffer in buffers),
        any(quantization.ScaleLength() or quantization.DetailsType() for quantization in quantizations),
    )
