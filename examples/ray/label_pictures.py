"""Labels a folder of pictures with Ray Data, and writes a line for each: its path, its label and the score.

    pip install . "ray[data]" pillow
    python examples/ray/label_pictures.py mobilenet.tflite photos/ --labels labels.txt

Ray starts on this machine, or joins the cluster that RAY_ADDRESS names. The model travels to the workers as a pickle,
so they need Linnet and the pictures but not the model's file. `--loop` does the same work without Ray.
"""

import argparse
import csv
import io
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

import linnet

SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png")


class Labeller:
    """Ray makes one in each worker, which compiles the model once."""

    def __init__(self, model: linnet.Model, labels: list[str], mean: float, std: float) -> None:
        self.model, self.labels, self.mean, self.std = model, labels, mean, std
        (self.input,), (self.output,) = model.inputs.values(), model.outputs.values()

    def __call__(self, file: Mapping[str, Any]) -> dict[str, Any]:
        try:
            picture = ImageOps.exif_transpose(Image.open(io.BytesIO(file["bytes"]))).convert("RGB")
        except OSError:  # One damaged file must not end a long job.
            return {"path": file["path"], "label": "(not a picture)", "score": 0.0}
        _, height, width, _ = self.input["shape"]
        pixels = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))[None]
        scores = self.model(self.as_input(pixels)).ravel()
        best = int(scores.argmax())
        scale, zero_point = self.output["quantization"]
        score = (float(scores[best]) - zero_point) * (scale or 1)
        return {"path": file["path"], "label": self.labels[best] if self.labels else str(best), "score": score}

    def as_input(self, pixels: Any) -> Any:
        """Quantized classifiers spread black to white over the whole range of their type."""
        if self.input["dtype"] is np.float32:
            return (pixels.astype(np.float32) - self.mean) / self.std
        return pixels if self.input["dtype"] is np.uint8 else (pixels ^ 0x80).view(np.int8)


def label_in_a_loop(paths: list[str], settings: tuple[Any, ...]) -> Iterable[Mapping[str, Any]]:
    labeller = Labeller(*settings)
    return (labeller({"path": path, "bytes": Path(path).read_bytes()}) for path in paths)


def label_with_ray(paths: list[str], settings: tuple[Any, ...], workers: int | None) -> Iterable[Mapping[str, Any]]:
    import ray.data

    pool = ray.data.ActorPoolStrategy(min_size=1, max_size=workers)
    files = ray.data.read_binary_files(paths, include_paths=True)
    rows: Iterable[Mapping[str, Any]] = files.map(Labeller, fn_constructor_args=settings, compute=pool).iter_rows()
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a classifier that takes one RGB picture")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", type=Path, help="a file with a label on each line")
    parser.add_argument("--mean", type=float, default=127.5, help="for a float model (default: %(default)s)")
    parser.add_argument("--std", type=float, default=127.5, help="for a float model (default: %(default)s)")
    parser.add_argument("--output", type=Path, default=Path("labels.csv"), help="default: %(default)s")
    parser.add_argument("--workers", type=int, help="the most to start (default: as many as there are cores)")
    parser.add_argument("--loop", action="store_true", help="use a plain loop, and not Ray")
    args = parser.parse_args()

    paths = sorted(str(path) for path in args.folder.resolve().rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        sys.exit(f"there are no pictures in {args.folder}")
    labels = args.labels.read_text(encoding="utf-8-sig").splitlines() if args.labels else []
    # Ray gives each worker one core.
    model = linnet.Model(args.model, threads=1)
    classes = next(iter(model.outputs.values()))["shape"][-1]
    if labels and len(labels) != classes:
        sys.exit(f"{args.labels} has {len(labels)} labels, but the model has {classes} classes")
    settings = model, labels, args.mean, args.std
    rows = label_in_a_loop(paths, settings) if args.loop else label_with_ray(paths, settings, args.workers)
    with args.output.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["path", "label", "score"])
        writer.writeheader()
        writer.writerows(rows)
    print(f"labelled {len(paths)} pictures in {args.output}")


if __name__ == "__main__":
    main()
