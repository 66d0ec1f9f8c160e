"""Draws the speed-ups of a `make bench ARGS="--json FILE"` as a chart, and prints them as a Markdown table."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

from report import Row

PEERS = {"litert": ("LiteRT with XNNPACK", "#2a6fbb"), "openvino": ("OpenVINO", "#e08a1e")}
TICKS = (0.5, 1, 2, 4, 8, 16, 32, 64)


def draw(by_threads: dict[int, dict[str, Row]], path: Path) -> None:
    first = next(iter(by_threads.values()))
    models = sorted(first, key=lambda model: first[model].speed_up("litert") or 0)
    size = (4 + 3.2 * len(by_threads), 1.2 + 0.24 * len(models))
    figure, axes = plt.subplots(
        1, len(by_threads), sharex=True, sharey=True, squeeze=False, figsize=size, layout="constrained"
    )
    for axis, (threads, rows) in zip(axes[0], by_threads.items(), strict=True):
        for family, (label, colour) in PEERS.items():
            axis.plot(
                [rows[model].speed_up(family) for model in models], models, "o", color=colour, label=f"over {label}"
            )
        axis.axvline(1, color="black", linewidth=1)
        axis.set_xscale("log")
        axis.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
        axis.minorticks_off()
        axis.grid(color="#e4e4e4")
        axis.set_title(f"Linnet's speed-up, {threads} thread{'s' * (threads > 1)}")
    axes[0][-1].legend(loc="lower right")
    figure.savefig(path, dpi=80)


def cells(row: Row) -> list[str]:
    marks = ["*" if row.disagreed.keys() & {"linnet", row.fastest(family)} else "" for family in PEERS]
    ratios = [row.speed_up(family) for family in PEERS]
    return [
        f"{row.median_ms['linnet']:.3g}",
        *(f"{r:.2f}{m}" if r else "-" for r, m in zip(ratios, marks, strict=True)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path, help="the picture to write")
    args = parser.parse_args()
    by_threads: dict[int, dict[str, Row]] = {}
    for fields in json.loads(args.results.read_text())["rows"]:
        by_threads.setdefault(fields["threads"], {})[fields["model"]] = Row(**fields)
    draw(by_threads, args.chart)

    titles = [f"{title}, {threads}T" for threads in by_threads for title in ("ms", "vs LiteRT", "vs OpenVINO")]
    print("| Model | " + " | ".join(titles) + " |\n| --- |" + " ---: |" * len(titles))
    for model in next(iter(by_threads.values())):
        print(f"| {model} | " + " | ".join(cell for rows in by_threads.values() for cell in cells(rows[model])) + " |")


if __name__ == "__main__":
    main()
