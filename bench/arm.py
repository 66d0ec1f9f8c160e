"""Counts the instructions of one inference under qemu, for Linnet and for LiteRT's AArch64 build with XNNPACK.

Run it with `make bench-arm`, which builds Linnet and sets the paths; ARGS="..." passes options. The figures are
emulated: they are counts and not times. Of a language model it counts one decoding step.
"""

import argparse
import contextlib
import dataclasses
import hashlib
import importlib.metadata
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import linnet
from agreement import EQUAL, FLOAT_MODEL, disagreement
from emulation import CORES, Puppet, emulator, puppet_path
from instructions import Profile, Report, build_plugin, profile_lines, qemu_version
from language_model import QUANTIZED_BOUND, LanguageModel, distance_between, read
from model_files import choose_models, language_models, model_path, modern_suite, speed_suite, write_whole
from model_zoo import input_ports, make_inputs
from peers import open_engine
from shared_data import ROOT
from tflite_file import unpack

NOT_CONVOLUTIONAL = "minilm|lstm"
ML_DTYPES = "ml_dtypes==0.5.1"  # For LiteRT's tensor buffers. Later ones need a newer NumPy than Debian 12 has.
PEER_VERSION = importlib.metadata.version("ai-edge-litert")


class Workload:
    """A model on disk, and inputs for its main entry."""

    signature = ""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem
        self.digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        self.inputs = self.make_inputs()

    def make_inputs(self) -> dict[str, NDArray[Any]]:
        """By name, in the order in which Linnet takes them."""
        arrays = make_inputs(self.name, input_ports(self.name, unpack(self.path.read_bytes())), 0)
        return {f"input_{position}": array for position, array in enumerate(arrays)}

    def differs_from_native(self, outputs: list[Any], options: dict[str, str]) -> str | None:
        """The native build is the one that the tests hold to LiteRT."""
        inputs = list(self.inputs.values())
        expected = open_engine("linnet", str(self.path), 1, inputs, {}).run(inputs)
        # Half precision only has to stay near.
        is_half = options.get("precision") == "fp16"
        floats = dataclasses.replace(FLOAT_MODEL, of_largest=0.1) if is_half else FLOAT_MODEL
        for position, (got, wanted) in enumerate(zip(outputs, expected, strict=True)):
            if problem := disagreement(got, wanted, floats if wanted.dtype.kind == "f" else EQUAL):
                return f"output {position}: {problem}"
        return None


class DecodingStep(Workload):
    """A language model's first token behind one chunk of prompt, with the cache in place."""

    signature = "decode"

    def make_inputs(self) -> dict[str, NDArray[Any]]:
        model = LanguageModel("linnet", str(self.path), 1, {})
        model.staged(model.prefill, 0)()
        model.staged(model.decode, model.prefill.token_count)
        return {name: read(model.decode.inputs[name]) for name in self._native().inputs}

    def differs_from_native(self, outputs: list[Any], options: dict[str, str]) -> str | None:
        expected = self._native().run(self.inputs)
        distance = distance_between(dict(zip(expected, outputs, strict=True))["logits"], expected["logits"])
        return None if distance <= QUANTIZED_BOUND else f"the logits are {distance:.2g} of their RMS away"

    def _native(self) -> linnet.Model:
        return linnet.Model(self.path).signature(self.signature)


def open_workload(source: str, cache: Path) -> Workload:
    path = model_path(source, cache)
    ports = linnet.Interpreter(path).get_signature_list().get("decode", {}).get("inputs", [])
    return DecodingStep(path) if "input_pos" in ports else Workload(path)


class Peer(contextlib.ExitStack):
    """LiteRT as one core. Its process starts at the first model that is not in the cache, and serves the rest."""

    def __init__(self, cpu: str, cache: Path, plugin: Path) -> None:
        super().__init__()
        self._cpu, self._cache, self._plugin = cpu, cache, plugin
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._process: subprocess.Popen[str] | None = None

    def _start(self) -> subprocess.Popen[str]:
        unpacking = [str(ROOT / "scripts/arm-root"), "arm64", f"ai-edge-litert=={PEER_VERSION}", ML_DTYPES]
        root = subprocess.run(unpacking, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
        command = emulator(CORES[self._cpu], self._folder, root)
        command += ["-plugin", f"{self._plugin},report={self._folder}/report"]
        command += [f"{root}/usr/bin/python3", "-I", str(ROOT / "bench/qemu/litert_guest.py")]
        log = self.enter_context((self._folder / "log").open("w"))
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def profile(self, work: Workload, only_cached: bool) -> Profile | None:
        kept = self._cache / f"litert-{PEER_VERSION}-{self._cpu}-{work.name}-{work.digest}.json"
        if not kept.exists() and not only_cached:
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            np.savez(self._folder / "inputs.npz", allow_pickle=False, **work.inputs)
            print(work.path, self._folder / "inputs.npz", work.signature, sep="\t", file=process.stdin, flush=True)
            if process.stdout.readline() != "counted\n":
                sys.exit(f"LiteRT failed on {work.name}:\n{(self._folder / 'log').read_text()[-2000:]}")
            report = Report(self._folder / "report", ignored=r"/bin/python[\d.]*$")
            write_whole(kept, json.dumps(report.functions, indent=0).encode())
        return json.loads(kept.read_text()) if kept.exists() else None


@dataclasses.dataclass
class Row:
    model: str
    cpu: str
    isa: str
    multiply_adds: int
    linnet: int
    litert: int | None
    problem: str | None

    def __str__(self) -> str:
        def each(count: int) -> str:
            return f"{count / self.multiply_adds:.3f}" if self.multiply_adds else "-"

        peer = [f"{self.litert / 1e6:.1f}", f"{self.linnet / self.litert:.3f}"] if self.litert else ["-", "-"]
        figures = [f"{self.linnet / 1e6:.1f}", *peer, each(self.linnet), each(self.litert) if self.litert else "-"]
        return table_line(self.model, self.isa, *figures) + (f"  WRONG: {self.problem}" if self.problem else "")


def table_line(model: str, *cells: str) -> str:
    return f"{model:32}" + "".join(f"{cell:>12}" for cell in cells)


def count(work: Workload, cpu: str, peer: Profile | None, plugin: Path, args: argparse.Namespace) -> Row:
    report_path = plugin.with_name("report")
    with Puppet(CORES[cpu], args.build, ["-plugin", f"{plugin},report={report_path}"]) as puppet:
        puppet.open_file(work.path, **args.option)
        if work.signature:
            puppet.enter(work.signature)
        outputs = puppet.run(list(work.inputs.values()))
        if not args.first_run:
            puppet.run(list(work.inputs.values()))
    report, multiply_adds = Report(report_path), sum(step.multiply_adds for step in puppet.steps)
    counts = sum(report.functions.values()), sum(peer.values()) if peer else None
    row = Row(work.name, cpu, puppet.isa, multiply_adds, *counts, work.differs_from_native(outputs, args.option))
    print(row, flush=True)
    if args.profile:
        tables = {"Linnet": report.functions, "Linnet's blocks": report.blocks, "LiteRT": peer}
        for title, profile in tables.items():
            if profile:
                print(f"  {title}:", *profile_lines(profile, args.profile), sep="\n")
    return row


def measure_memory(work: Workload, cpu: str, args: argparse.Namespace) -> None:
    with Puppet(CORES[cpu], args.build) as puppet:
        puppet.open_file(ROOT / "examples/shapes/shapes.tflite")  # Once this is answered, the emulator has started.
        before = puppet.resident_bytes()
        puppet.open_file(work.path, **args.option)
        if work.signature:
            puppet.enter(work.signature)
        puppet.run(list(work.inputs.values()))
        sizes = puppet.memory_used, puppet.resident_bytes("VmHWM") - before
        print(table_line(work.name, puppet.isa, *(f"{size / 2**20:.1f}" for size in sizes)))


def compare(cpu: str, plugin: Path, args: argparse.Namespace) -> list[Row]:
    print(table_line(f"As {cpu}", "isa", "Linnet, M", "LiteRT, M", "ratio", "Linnet/MAC", "LiteRT/MAC"))
    rows = []
    with Peer(cpu, args.cache, plugin) as peer:
        for source in args.models:
            work = open_workload(source, args.cache)
            # LiteRT publishes no 32-bit build.
            profile = peer.profile(work, args.only == "linnet") if CORES[cpu].preset == "aarch64" else None
            if args.only != "litert":
                rows.append(count(work, cpu, profile, plugin, args))
            elif profile:
                print(table_line(work.name, "-", "-", f"{sum(profile.values()) / 1e6:.1f}"), flush=True)
                print(*(f"{line}\n" for line in profile_lines(profile, args.profile)), sep="", end="")
    if ratios := {row.model: row.linnet / row.litert for row in rows if row.litert}:
        worst = max(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        print(f"Geometric mean of {len(ratios)} ratios: {mean:.3f}. Highest: {ratios[worst]:.3f}, {worst}.\n")
    return rows


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", metavar="WORD", help="patterns for the test data's names, or .tflite files")
    add("--cpus", nargs="+", default=["cortex-a53", "cortex-a76"], choices=[n for n, c in CORES.items() if c.part])
    add("--option", action="append", default=[], metavar="NAME=VALUE", help="one of Linnet's options")
    add("--profile", nargs="?", type=int, const=12, default=0, metavar="N", help="list the N busiest functions")
    add("--first-run", action="store_true", help="count Linnet's first inference, which halves the wait")
    add("--only", choices=["linnet", "litert"], help="emulate one runtime; LiteRT's kept counts are still shown")
    add("--memory", action="store_true", help="measure Linnet's memory instead")
    add("--build", type=Path, metavar="FOLDER", help="a configured build of Linnet; default: the CPU's preset")
    add("--cache", type=Path, default=ROOT / "build/bench-arm", metavar="FOLDER", help="keeps LiteRT's counts")
    add("--json", type=Path, metavar="FILE", help="also write every count here")
    args = parser.parse_args()
    if not all("=" in setting for setting in args.option):
        parser.error("--option takes NAME=VALUE")
    args.option = dict(setting.split("=", 1) for setting in args.option)
    if args.option.get("threads", "1") != "1" and not args.memory:
        parser.error("instructions are counted on one thread")
    args.build, args.cache = args.build and args.build.resolve(), args.cache.resolve()

    names = speed_suite() + (modern_suite() + language_models() if args.models else [])
    args.models = choose_models(parser, args.models or [f"^(?!.*({NOT_CONVOLUTIONAL}))"], list(dict.fromkeys(names)))
    return args


def build_linnet(cpu: str, build: Path | None) -> None:
    folder = puppet_path(CORES[cpu], build).parent
    commands = [] if (folder / "CMakeCache.txt").exists() or build else [["--preset", CORES[cpu].preset]]
    for words in [*commands, ["--build", str(folder), "--target", "linnet_puppet"]]:
        result = subprocess.run(["cmake", *words], cwd=ROOT, capture_output=True, text=True)
        if result.returncode:
            sys.exit(result.stdout + result.stderr)


def main() -> int:
    args = parse_arguments()
    args.cache.mkdir(parents=True, exist_ok=True)
    print(
        f"Emulated by qemu {qemu_version()}. LiteRT {PEER_VERSION}. A MAC is a multiply-add of the direct algorithm.\n"
    )
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        plugin = build_plugin(Path(folder))
        for cpu in args.cpus:
            if args.only != "litert":
                build_linnet(cpu, args.build)
            if not args.memory:
                rows += compare(cpu, plugin, args)
                continue
            print(table_line(f"As {cpu}", "isa", "held, MiB", "peak, MiB"))
            for source in args.models:
                measure_memory(open_workload(source, args.cache), cpu, args)
    if args.json:
        figures = {"qemu": qemu_version(), "ai-edge-litert": PEER_VERSION, "options": args.option, "rows": rows}
        args.json.write_text(json.dumps(figures, indent=1, default=dataclasses.asdict) + "\n")
    return int(any(row.problem for row in rows))


if __name__ == "__main__":
    sys.exit(main())
