"""Tables and summaries of the measurements. Every ratio is named for what it divides."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

LARGE_MODEL_BYTES = 3_000_000
SMALL_MODEL_MS = 1
MOST_REFERENCE_SHARE = 0.02
STARTUP_FIGURES = ("first_result_ms", "peak_mib", "added_mib")


@dataclass
class Row:
    """One model at one number of threads. The dictionaries are by engine."""

    model: str
    threads: int
    file_bytes: int
    suite: str = "speed"
    median_ms: dict[str, float] = field(default_factory=dict)
    startup: dict[str, dict[str, float]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    disagreed: dict[str, str] = field(default_factory=dict)
    isa: str = ""
    share_of_peak: float = 0
    reference_share: float = 0

    def fastest(self, family: str) -> str | None:
        """Among the peers whose names start so."""
        names = [name for name in self.median_ms if name != "linnet" and name.startswith(family)]
        return min(names, key=self.median_ms.__getitem__, default=None)

    def speed_up(self, family: str) -> float | None:
        peer = self.fastest(family)
        return self.median_ms[peer] / self.median_ms["linnet"] if peer and "linnet" in self.median_ms else None

    def startup_ratio(self, figure: str) -> float | None:
        """Linnet's figure over the best of LiteRT's."""
        theirs = [figures[figure] for name, figures in self.startup.items() if name.startswith("litert")]
        return self.startup["linnet"][figure] / min(theirs) if theirs and "linnet" in self.startup else None


def _cell(value: float | None, digits: int, mark: str = " ") -> str:
    return f"{'-':>10} " if value is None else f"{value:10.{digits}f}{mark}"


def _heading(titles: Sequence[str]) -> str:
    return f"{'model':38}threads" + "".join(f"{title:>10} " for title in titles)


def speed_heading() -> str:
    titles = ["Linnet", "LiteRT", "OpenVINO", "vs LiteRT", "vs OV", "vs faster", "% of peak", "% in ref."]
    return "Milliseconds a run, and Linnet's speed-up. * marks an engine outside the bounds for agreement.\n" + (
        _heading(titles) + " LiteRT's fastest path"
    )


def speed_line(row: Row) -> str:
    engines = ["linnet", row.fastest("litert") or "", "openvino"]
    cells = [_cell(row.median_ms.get(name), 4, "*" if name in row.disagreed else " ") for name in engines]
    cells += [_cell(row.speed_up(family), 2) for family in ("litert", "openvino", "")]
    cells += [_cell(100 * row.share_of_peak, 0), _cell(100 * row.reference_share, 1)]
    return f"{row.model:38}{row.threads:7}{''.join(cells)} {engines[1]}"


def startup_heading() -> str:
    return (
        "Fresh processes: Linnet, LiteRT's best, and the first over the second. 'Added' leaves out Python and NumPy.\n"
        + _heading([title for name in ("first, ms", "peak, MiB", "added, MiB") for title in (name, "LiteRT", "ratio")])
    )


def startup_line(row: Row) -> str:
    cells = []
    for figure in STARTUP_FIGURES:
        ours, ratio = row.startup.get("linnet", {}).get(figure), row.startup_ratio(figure)
        cells += [_cell(ours, 1), _cell(ours / ratio if ours and ratio else None, 1), _cell(ratio, 2)]
    return f"{row.model:38}{row.threads:7}{''.join(cells)}"


def remarks(rows: Sequence[Row]) -> list[str]:
    """Who refused a model or disagreed, and why. What holds for every model is said once."""
    models: dict[tuple[str, str, str], dict[str, None]] = {}
    for row in rows:
        for verb, reasons in (("does not run", row.refused), ("disagrees on", row.disagreed)):
            for name, why in reasons.items():
                models.setdefault((name, verb, why), {})[row.model] = None
    count = len({row.model for row in rows})
    return [
        f"{name} {verb} {'any model' if len(named) == count > 1 else ', '.join(named)}: {why}"
        for (name, verb, why), named in models.items()
    ]


def shortfalls(rows: Sequence[Row]) -> list[str]:
    """Names the timed models that are slower than in LiteRT, and those with much time in reference code."""
    timed = [(f"{row.model} at {row.threads}", row) for row in rows if "linnet" in row.median_ms]
    slower = [f"{name} ({ratio:.2f})" for name, row in timed if (ratio := row.speed_up("litert")) and ratio < 1]
    on_reference = [
        f"{name} ({row.reference_share:.0%})" for name, row in timed if row.reference_share > MOST_REFERENCE_SHARE
    ]
    lists = {"slower than LiteRT": slower, f"over {MOST_REFERENCE_SHARE:.0%} in reference code": on_reference}
    return [f"{title}: {', '.join(names) or 'none'}" for title, names in lists.items() if timed]


@dataclass
class Summary:
    suite: str
    threads: int
    ratio: str
    models: int
    median: float
    geometric_mean: float
    lowest: tuple[float, str]
    highest: tuple[float, str]

    def __str__(self) -> str:
        return (
            f"{self.suite}, {self.threads} thread(s), {self.ratio}, {self.models} models: median {self.median:.2f}, "
            f"geometric mean {self.geometric_mean:.2f}, lowest {self.lowest[0]:.2f} ({self.lowest[1]}), "
            f"highest {self.highest[0]:.2f} ({self.highest[1]})"
        )


def _ratios(row: Row) -> dict[str, float | None]:
    both_ran = row.fastest("litert") and row.fastest("openvino")
    agreeing = replace(row, median_ms={name: ms for name, ms in row.median_ms.items() if name not in row.disagreed})
    both_agreed = agreeing.fastest("litert") and agreeing.fastest("openvino")
    is_small = row.median_ms.get(row.fastest("litert") or "", SMALL_MODEL_MS) < SMALL_MODEL_MS
    ratios = {
        "speed-up over LiteRT": row.speed_up("litert"),
        f"speed-up over LiteRT, where it takes under {SMALL_MODEL_MS} ms": row.speed_up("litert") if is_small else None,
        "speed-up over OpenVINO": row.speed_up("openvino"),
        "speed-up over the faster peer, where both run": row.speed_up("") if both_ran else None,
        "speed-up over the faster peer, where both run and agree": agreeing.speed_up("") if both_agreed else None,
    }
    for figure in STARTUP_FIGURES:
        is_large = row.file_bytes > LARGE_MODEL_BYTES
        ratios[f"{figure} over LiteRT's, files over 3 MB"] = row.startup_ratio(figure) if is_large else None
    return ratios


def summarize(rows: Sequence[Row]) -> list[Summary]:
    groups: dict[tuple[str, int, str], list[tuple[float, str]]] = {}
    for row in rows:
        for name, ratio in _ratios(row).items():
            if ratio is not None:
                groups.setdefault((row.suite, row.threads, name), []).append((ratio, row.model))
    summaries = []
    for (suite, threads, name), pairs in sorted(groups.items()):
        values = [ratio for ratio, _ in pairs]
        averages = statistics.median(values), statistics.geometric_mean(values)
        summaries.append(Summary(suite, threads, name, len(pairs), *averages, min(pairs), max(pairs)))
    return summaries
