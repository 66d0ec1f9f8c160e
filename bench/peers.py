"""Linnet and the runtimes that it is compared with, behind one interface.

Each imports its runtime only when asked, so that a process that measures one does not carry the others.
"""

import functools
import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]


class Engine(Protocol):
    invoke: Callable[[], object]
    """Runs again on the inputs last given; this is what is timed."""

    def run(self, inputs: Arrays) -> Arrays: ...


class InterpreterEngine:
    """Linnet's interpreter or LiteRT's."""

    def __init__(self, interpreter: Any) -> None:
        interpreter.allocate_tensors()
        self.interpreter = interpreter
        self.invoke = interpreter.invoke

    def run(self, inputs: Arrays) -> Arrays:
        for port, array in zip(self.interpreter.get_input_details(), inputs, strict=True):
            self.interpreter.set_tensor(port["index"], array)
        self.invoke()
        return [self.interpreter.get_tensor(port["index"]) for port in self.interpreter.get_output_details()]


class CompiledModelEngine:
    """LiteRT's newer interface, which alone can turn on YNNPACK."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._inputs, self._outputs = self._model.create_input_buffers(0), self._model.create_output_buffers(0)
        self.invoke: Callable[[], object] = functools.partial(self._model.run_by_index, 0, self._inputs, self._outputs)

    def run(self, inputs: Arrays) -> Arrays:
        for buffer, position in zip(self._inputs, _match(self._inputs, inputs), strict=True):
            buffer.write(np.ascontiguousarray(inputs[position]))
        self.invoke()
        details = [buffer.get_tensor_details() for buffer in self._outputs]
        return [
            buffer.read(int(np.prod(entry["shape"])), np.dtype(entry["dtype"]).type).reshape(entry["shape"])
            for buffer, entry in zip(self._outputs, details, strict=True)
        ]


def _match(buffers: Sequence[Any], inputs: Arrays) -> list[int]:
    """A signature may order the inputs otherwise than the subgraph does; their shapes tell which is which."""
    free = list(range(len(inputs)))
    shapes = [tuple(buffer.get_tensor_details()["shape"]) for buffer in buffers]
    return [free.pop([inputs[position].shape for position in free].index(shape)) for shape in shapes]


class OpenVinoEngine:
    def __init__(self, path: str, threads: int, shapes: Sequence[Sequence[int]]) -> None:
        core = import_runtime("openvino").Core()
        model = core.read_model(path)
        model.reshape({position: list(shape) for position, shape in enumerate(shapes)})
        settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        # Two virtual CPUs are often one core, of which it would use one thread. Pinning would outlast its turn.
        settings |= {"ENABLE_HYPER_THREADING": True, "ENABLE_CPU_PINNING": False}
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()
        self.invoke: Callable[[], object] = functools.partial(self._request.infer, share_outputs=True)

    def run(self, inputs: Arrays) -> Arrays:
        return list(self._request.infer(list(inputs), share_inputs=False).values())


_MODULES = {
    "linnet": "linnet",
    "litert": "ai_edge_litert.interpreter",
    "litert-compiled": "ai_edge_litert.compiled_model",
    "litert-ynnpack": "ai_edge_litert.compiled_model",
    "openvino": "openvino",
}
PEERS = [name for name in _MODULES if name != "linnet"]


def import_runtime(name: str) -> Any:
    # Importing OpenVINO would also import its converter, which reports its use over the network.
    for unwanted in ("openvino.tools.ovc", "openvino_telemetry"):
        sys.modules[unwanted] = None  # type: ignore[assignment]
    return importlib.import_module(_MODULES[name])


def open_compiled_model(name: str, path: str, threads: int, options: Mapping[str, str]) -> Any:
    """Linnet's CompiledModel or LiteRT's. `options` are Linnet's."""
    runtime = import_runtime(name)
    cpu = runtime.CpuOptions(num_threads=threads, enable_ynnpack=name == "litert-ynnpack")
    keywords = {"linnet_options": options} if name == "linnet" else {}
    return runtime.CompiledModel.from_file(path, options=runtime.Options(cpu_options=cpu, **keywords))


def open_engine(name: str, path: str, threads: int, inputs: Arrays, options: Mapping[str, str]) -> Engine:
    """`inputs` are there for their shapes. `options` are Linnet's."""
    if name == "openvino":
        return OpenVinoEngine(path, threads, [array.shape for array in inputs])
    if name in ("litert-compiled", "litert-ynnpack"):
        return CompiledModelEngine(open_compiled_model(name, path, threads, options))
    keywords = {"options": options} if name == "linnet" else {}
    return InterpreterEngine(import_runtime(name).Interpreter(model_path=path, num_threads=threads, **keywords))
