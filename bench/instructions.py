"""Builds the qemu plugin that counts instructions, and reads its reports."""

import bisect
import functools
import re
import subprocess
from collections import Counter
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

Profile = dict[str, int]
"""Instructions by "function (file)", most first."""


def qemu_version() -> str:
    banner = subprocess.run(["qemu-aarch64", "--version"], check=True, capture_output=True, text=True).stdout
    return str(re.findall(r"version ([\d.]+)", banner)[0])


def build_plugin(folder: Path) -> Path:
    plugin, source = folder / "count.so", Path(__file__).parent / "qemu/count.c"
    flags = ["-O2", "-Wall", "-Wextra", "-shared", "-fPIC", f"-DQEMU_MAJOR={qemu_version().partition('.')[0]}"]
    subprocess.run(["cc", *flags, source, "-o", plugin], check=True)
    return plugin


class Symbols:
    """The functions of one ELF file."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as stream:
            elf = ELFFile(stream)
            self._segments = [segment.header for segment in elf.iter_segments("PT_LOAD")]
            table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
            symbols = table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
            # The lowest bit of an address only says that the code is Thumb.
            self._functions = sorted(
                (symbol["st_value"] & ~1, symbol["st_size"], symbol.name)
                for symbol in symbols
                if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_value"]
            )
        self._starts = [start for start, _, _ in self._functions]

    def address(self, offset: int) -> int:
        """The address that objdump shows for a place in the file."""
        segment = next(s for s in self._segments if s.p_offset <= offset < s.p_offset + s.p_filesz)
        return int(offset - segment.p_offset + segment.p_vaddr)

    def function(self, address: int) -> str:
        if position := bisect.bisect_right(self._starts, address):
            start, size, name = self._functions[position - 1]
            if address < start + size or not size:
                return str(name)
        return "unnamed"


_symbols = functools.cache(Symbols)


class Report:
    """What ran between the last two marks. Code in files whose paths match `ignored` is left out."""

    def __init__(self, path: Path, ignored: str = "^$") -> None:
        tallies, _, memory_map = path.read_text().partition("\n\n")
        path.unlink()  # So that a run that set no marks cannot pass for this one.
        pattern = r"^(\w+)-(\w+) \S+ (\w+) \S+ \S+ *(.*)$"
        mappings = [(int(a, 16), int(b, 16), int(c, 16), d) for a, b, c, d in re.findall(pattern, memory_map, re.M)]
        functions: Counter[str] = Counter()
        blocks: Counter[str] = Counter()
        for line in tallies.splitlines():
            place, length, runs = map(int, line.split())
            start, _, offset, file = next(mapping for mapping in mappings if mapping[0] <= place < mapping[1])
            if not file.startswith("/"):
                functions["unnamed (no file)"] += length * runs
            elif not re.search(ignored, file):
                address = _symbols(file).address(place - start + offset)
                function = f"{_symbols(file).function(address)} ({Path(file).name})"
                functions[function] += length * runs
                blocks[f"{length} instructions at {address:#x} in {function}"] += length * runs
        self.functions: Profile = dict(functions.most_common())
        self.blocks: Profile = dict(blocks.most_common())


def profile_lines(profile: Profile, count: int) -> list[str]:
    total = sum(profile.values())
    return [f"{value / 1e6:12.2f} M {value / total:6.1%}  {name}" for name, value in list(profile.items())[:count]]
