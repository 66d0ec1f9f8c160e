"""Real TFLite hosts, each in a process of its own, with Linnet's delegate loaded."""

import contextlib
import os
import pickle
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import delegate_guest
from command import build_folder, clean_environment
from emulation import CORES, built, emulator
from environments import need_tflite_runtime, python_in
from shared_data import ROOT

WITHOUT_XNNPACK = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
# The cores that stand for Debian's two Arm architectures.
ARM_HOSTS = {"cortex-a76": "arm64", "cortex-a7": "armhf"}


class HostError(Exception):
    """The host raised an exception."""


@dataclass
class Result:
    runs: list
    partitions: int  # Of the first subgraph.
    log: str

    @property
    def declined(self):
        """The operators that stayed with the host, in all subgraphs."""
        return re.findall(r"node \d+ \((.*?)\) stays with the host", self.log)

    @property
    def taken(self):
        return sum(map(int, re.findall(r"the delegate takes (\d+) of", self.log)))


class Host(contextlib.ExitStack):
    def __init__(self, name):
        super().__init__()
        self.name, self.delegate = name, str(build_folder() / "liblinnet_delegate.so")
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        if name == "litert":
            python, self._variables = [sys.executable], os.environ  # With a sanitizer's runtime, if this has one.
        elif name == "tflite-runtime":
            python, self._variables = python_in(name)
        else:
            python, self._variables = self._arm_python(CORES[name], folder), clean_environment()
        self._command = [*python, delegate_guest.__file__, "ai_edge_litert" if name == "litert" else "tflite_runtime"]
        self._log = self.enter_context((folder / "log").open("a+", errors="replace"))
        self._process = None
        self.callback(self._stop)

    def _arm_python(self, core, folder):
        need_tflite_runtime()
        self.delegate = str(built(core.preset, "liblinnet_delegate.so"))
        unpack = [ROOT / "scripts/arm-root", ARM_HOSTS[self.name], "tflite-runtime==2.14.0"]
        root = subprocess.run(unpack, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
        return [*emulator(core, folder, root), f"{root}/usr/bin/python3", "-I"]

    def _stop(self):
        if self._process:
            self._process.communicate()
            status, self._process = self._process.returncode, None
            self._log.seek(0)
            assert status == 0, f"the host ended with status {status}: {self._log.read()}"

    def run(self, content, samples, options=None, kernels=WITHOUT_XNNPACK, alone=False):
        """Runs the samples in turn on one interpreter. `alone` leaves the delegate out."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self._process = self._process or subprocess.Popen(self._command, env=self._variables, **pipes)
        self._log.truncate(0)
        flat = [[delegate_guest.flatten(array) for array in inputs] for inputs in samples]
        options = {"log_level": "info", **(options or {})}
        pickle.dump((content, flat, None if alone else self.delegate, options, kernels), self._process.stdin)
        self._process.stdin.flush()
        if not self._process.stdout.peek(1):
            self._stop()
        answer = pickle.load(self._process.stdout)
        if isinstance(answer, str):
            raise HostError(answer)
        runs, partitions = answer
        self._log.seek(0)
        restored = [[delegate_guest.restore(*array) for array in outputs] for outputs in runs]
        return Result(restored, partitions, self._log.read())

    def accepts(self, content, samples):
        """Whether it runs the model by itself."""
        try:
            return bool(self.run(content, samples, alone=True))
        except HostError:
            return False

    def run_if_accepted(self, content, samples, options=None):
        """None if the host refuses the model with or without the delegate."""
        try:
            return self.run(content, samples, options)
        except HostError:
            if self.accepts(content, samples):
                raise
            return None
