"""Compiles the Arm matrix kernels with GCC and Clang, and puts each inner loop through llvm-mca.

A loop's share of peak is the time that the model gives its multiplies alone, with no dependencies, over the time that
it gives the whole loop. The exit status is 1 if any loop touches the stack, or a full tile misses its goal.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GOALS = {"neoverse-n1": 0.90, "cortex-a55": 0.65}
MULTIPLY = re.compile(r"(fmla|sdot|smmla|smull2?|smlal2?|sadalp|vmla\.f32|vmull\.s8|vmlal\.s\d+|vpadal\.s16)\s")
BRANCH = re.compile(r"(?:b|cbn?z|tbn?z)[.a-z]*\s.*?(\.L\w+)$")
ITERATIONS = 50


@dataclass(frozen=True)
class Build:
    """One file of kernels, as src/CMakeLists.txt compiles it for an instruction set."""

    isa: str
    source: str
    flags: str
    models: tuple[str, ...] = tuple(GOALS)
    target: str = "aarch64-linux-gnu"


ARMV7 = "-DLN_SIMD_NEON -march=armv7-a -mfpu=neon"
BUILDS = [
    Build("neon", "gemm_real", "-DLN_SIMD_NEON"),
    Build("fp16", "gemm_real", "-DLN_SIMD_HALF -march=armv8.2-a+fp16"),
    Build("neon", "gemm_int", "-DLN_SIMD_NEON"),
    Build("dotprod", "gemm_int", "-DLN_SIMD_NEON -march=armv8.2-a+dotprod"),
    Build("i8mm", "gemm_int", "-DLN_SIMD_NEON -march=armv8.2-a+dotprod+i8mm", ("neoverse-n2",)),
    Build("armv7", "gemm_real", ARMV7, (), "arm-linux-gnueabihf"),
    Build("armv7", "gemm_int", ARMV7, (), "arm-linux-gnueabihf"),
]


@dataclass(frozen=True)
class Loop:
    function: str
    instructions: list[str]

    @property
    def multiplies(self) -> list[str]:
        return [line for line in self.instructions if MULTIPLY.match(line)]

    @property
    def spills(self) -> int:
        return sum(bool(re.search(r"\bsp\b", line)) for line in self.instructions)


def compile_to_assembly(build: Build, compiler: str) -> str:
    command = [f"{build.target}-gcc"] if compiler == "gcc" else [compiler, f"--target={build.target}"]
    command += ["-std=c11", "-O2", "-DNDEBUG", "-fPIC", "-ffp-contract=off", "-fno-math-errno", "-D_GNU_SOURCE"]
    command += [f"-I{ROOT}/src", f"-I{ROOT}/include", f"-DLN_ISA_NAME={build.isa}", *build.flags.split()]
    command += ["-S", "-o", "-", f"{ROOT}/src/backends/cpu/kernels/arm/{build.source}.c"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def inner_loops(assembly: str) -> Iterator[Loop]:
    """The blocks of the kernels that multiply and branch back to their own start."""
    function = ""
    labels: dict[str, int] = {}
    block: list[str] = []
    for raw in assembly.splitlines():
        line = re.sub(r"\s+", " ", re.sub(r"(//|@).*|^#.*", "", raw)).strip()
        if line.startswith(".L") and line.endswith(":"):
            labels[line[:-1]] = len(block)
        elif line.endswith(":"):
            function, labels, block = line[:-1], {}, []
        elif line and not line.startswith("."):
            block.append(line)
            if branch := BRANCH.match(line):
                loop = Loop(function, block[labels.get(branch[1], len(block)) :])
                if function.startswith("gemm_") and loop.multiplies:
                    yield loop
                labels, block = {}, []


def cycles(instructions: list[str], model: str, mca: str) -> float:
    command = [mca, "-mtriple=aarch64", f"-mcpu={model}", f"-iterations={ITERATIONS}", "-all-views=false"]
    report = subprocess.run(
        [*command, "-summary-view"], input="\n".join(instructions), check=True, capture_output=True, text=True
    ).stdout
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ITERATIONS


def share_of_peak(loop: Loop, model: str, mca: str) -> float:
    independent = [
        re.sub(r"v\d+", f"v{8 + i % 24}", re.sub(r", v\d+", ", v0", line), count=1)
        for i, line in enumerate(loop.multiplies)
    ]
    return cycles(independent, model, mca) / cycles(loop.instructions, model, mca)


def check(build: Build, compiler: str, mca: str) -> bool:
    loops = list(inner_loops(compile_to_assembly(build, compiler)))
    if not loops:
        sys.exit(f"found no inner loop in {build.source} for {build.isa}")
    passed = True
    for function in sorted({loop.function for loop in loops}):
        own = [loop for loop in loops if loop.function == function]
        main = max(own, key=lambda loop: len(loop.multiplies))
        shares = {model: share_of_peak(main, model, mca) for model in build.models}
        # A tile one vector wide loads as much as it multiplies; it serves only the last four columns or fewer.
        missed = not function.endswith("_1") and any(share < GOALS.get(model, 0) for model, share in shares.items())
        spills = sum(loop.spills for loop in own)
        passed &= not missed and not spills
        print(
            f"{compiler:9} {build.isa:8} {function:14} {len(own)} loops, {spills} spills; "
            f"{len(main.multiplies):3} multiplies in {len(main.instructions):3} instructions",
            *(f" {model} {share:4.0%}" for model, share in shares.items()),
            "MISSED" if missed or spills else "",
        )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compilers", nargs="+", default=["gcc", "clang-19"], help="gcc, or the name of a Clang")
    parser.add_argument("--isa", nargs="+", choices=sorted({build.isa for build in BUILDS}), help="default: all")
    parser.add_argument("--mca", default="llvm-mca-19")
    arguments = parser.parse_args()
    builds = [build for build in BUILDS if not arguments.isa or build.isa in arguments.isa]
    passed = [check(build, compiler, arguments.mca) for compiler in arguments.compilers for build in builds]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
