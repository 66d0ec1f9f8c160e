"""Times the OpenCL backend: its tuned matrix kernel beside tuned CLBlast, and a cold start beside a warm one."""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import linnet
from clblast import FAMILIES, Device, Parameters, Product, Shape, search
from layers import Network, random_inputs
from model_zoo import model_bytes
from tflite_file import op_name, unpack

ROOT = Path(__file__).resolve().parents[1]
MODELS = ("inception_v3_f32", "resnet50_f32")
ROUNDS, RUNS = 3, 3


def command(*words: object, **environment: str) -> Any:
    line = [str(Path(linnet.__file__).parents[2] / "linnet"), *map(str, words), "--json"]
    result = subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)
    if result.returncode:
        raise SystemExit(result.stderr)
    return json.loads(result.stdout)


def shapes_of(name: str) -> list[Shape]:
    """The distinct products that a model's convolutions and dense layers amount to."""
    model = unpack(model_bytes(name))
    graph, shapes = model.subgraphs[0], set()
    for node in graph.operators:
        if op_name(model, node) in ("CONV_2D", "FULLY_CONNECTED"):
            weights, output = (graph.tensors[index].shape.tolist() for index in (node.inputs[1], node.outputs[0]))
            shapes.add((math.prod(output[:-1]), weights[0], math.prod(weights[1:])))
    return sorted(shapes)


class Dense:
    """Linnet's kernel on one shape, tuned. Its time is that of the launch and the wait, as CLBlast's is."""

    def __init__(self, shape: Shape, folder: Path) -> None:
        rows, columns, terms = shape
        network = Network("float32")
        path = folder / "dense.tflite"
        path.write_bytes(network.finish(network.dense(network.input(rows, terms), columns)))
        command("tune", path, "--option", f"cache_dir={folder}")
        options = {"cache_dir": str(folder), "profile": "true"}
        self.interpreter = linnet.Interpreter(model_content=path.read_bytes(), backends=["opencl"], options=options)
        self.interpreter.allocate_tensors()
        (port,) = self.interpreter.get_input_details()
        self.interpreter.set_tensor(port["index"], random_inputs(self.interpreter)[0])

    def seconds(self) -> float:
        self.interpreter.invoke()
        (step,) = (step for step in self.interpreter.get_steps() if step.kernel == "product")
        return step.nanoseconds / 1e9


def tuned_clblast(device: Device, shapes: list[Shape], path: Path) -> list[Parameters]:
    """The best of each family, searched on four shapes from across the range, and kept in `path`."""
    found = json.loads(path.read_text()) if path.exists() else {}
    samples = [shapes[len(shapes) * eighth // 8] for eighth in (1, 3, 5, 7)]
    for family in FAMILIES:
        if family not in found:
            found[family] = search(device, family, samples, rounds=3)
            path.write_text(json.dumps(found, indent=1))
    return list(found.values())


def compare_products(name: str, folder: Path) -> None:
    device = Device(name)
    shapes = {model: shapes_of(model) for model in MODELS}
    everything = sorted({shape for listed in shapes.values() for shape in listed})
    settings = tuned_clblast(device, everything, folder / f"clblast {name}.json")
    print(f"{'rows':>6} {'columns':>8} {'terms':>6} {'Linnet':>8} {'CLBlast':>8} {'ratio':>6}   (GFLOP/s)")
    ratios = {}
    for shape in everything:
        ours, theirs = Dense(shape, folder), Product(device, shape)
        our_time = their_time = math.inf
        for _ in range(ROUNDS):
            our_time = min(our_time, *(ours.seconds() for _ in range(RUNS)))
            for parameters in settings:
                device.use(parameters)
                their_time = min(their_time, theirs.best_seconds(RUNS))
        ratios[shape], work = their_time / our_time, 2e-9 * math.prod(shape)
        print("{:6} {:8} {:6}".format(*shape), f"{work / our_time:8.1f} {work / their_time:8.1f} {ratios[shape]:6.2f}")
    for model, listed in shapes.items():
        own = [ratios[shape] for shape in listed]
        print(f"{model}: {statistics.geometric_mean(own):.2f} times as fast on {len(own)} shapes; least {min(own):.2f}")


def compare_starts() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.tflite")
        path.write_bytes(model_bytes("mobilenet_v2_f32"))
        words = ("bench", path, "--runs", 1, "--backends", "opencl", "--option", f"cache_dir={folder}")
        # The drivers' own caches are off.
        cold, *warm = (command(*words, POCL_KERNEL_CACHE="0", CUDA_CACHE_DISABLE="1") for _ in range(4))
    for key, what in (("load_ms", "load"), ("first_result_ms", "first result")):
        later = statistics.median(report[key] for report in warm)
        print(f"MobileNetV2 {what}: {cold[key]:.0f} ms cold, {later:.0f} ms warm, {later / cold[key]:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["start", "products"], help="start, products, or both")
    parser.add_argument(
        "--keep", type=Path, default=ROOT / "build/bench-opencl", help="a folder for both sides' tuning"
    )
    arguments = parser.parse_args()
    devices = command("devices")
    if devices["opencl_problem"]:
        raise SystemExit(devices["opencl_problem"])
    device = next(device for device in devices["opencl_devices"] if device["chosen"])
    print("{name} ({type}, {compute_units} compute units), {platform} {driver_version}".format(**device), flush=True)
    if "start" in arguments.parts:
        compare_starts()
    if "products" in arguments.parts:
        arguments.keep.mkdir(parents=True, exist_ok=True)
        compare_products(device["name"], arguments.keep)


if __name__ == "__main__":
    main()
