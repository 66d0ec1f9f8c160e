"""Writes networks whose architectures are not in the speed suite, to show whether its results carry over.

    pip install litert-torch torchvision
    python bench/make_unseen_models.py FOLDER

The weights are random, so the files measure speed and agreement, not accuracy. Inputs span -1 to 1, or all of int8.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import litert_torch
import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe
from torch import nn
from torchvision import models


def double_convolution(inputs: int, outputs: int) -> nn.Module:
    layers = []
    for channels in (inputs, outputs):
        layers += [nn.Conv2d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNetLevel(nn.Module):  # type: ignore[misc]
    """One resolution of a U-Net, around the `depth` coarser ones."""

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        inner = UNetLevel(width, 2 * width, depth - 1) if depth > 1 else double_convolution(width, 2 * width)
        self.encode = double_convolution(inputs, width)
        self.coarser = nn.Sequential(nn.MaxPool2d(2), inner, nn.ConvTranspose2d(2 * width, width, 2, stride=2))
        self.decode = double_convolution(2 * width, width)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        skipped = self.encode(pixels)
        return self.decode(torch.cat([skipped, self.coarser(skipped)], dim=1))


@dataclass(frozen=True)
class Network:
    build: Callable[[], nn.Module]
    size: int = 224
    int8: bool = False
    gives_picture: bool = False


NETWORKS = {
    "efficientnet_b0_int8": Network(models.efficientnet_b0, int8=True),
    "unet_f32": Network(lambda: nn.Sequential(UNetLevel(3, 16, 4), nn.Conv2d(16, 4, 1)), size=256, gives_picture=True),
    "regnet_x_800mf_f32": Network(models.regnet_x_800mf),
    # The default scale of 1e-6 would hide every block from the output.
    "convnext_tiny_f32": Network(lambda: models.convnext_tiny(layer_scale=0.5)),
    "densenet121_f32": Network(models.densenet121),
}


def draw_pictures(count: int, size: int) -> torch.Tensor:
    """Channels-last pictures that go from plain noise to broad patches, since noise alone all looks alike."""
    pictures = []
    for cells in np.geomspace(size, 2, count).round().astype(int).tolist():
        pictures.append(nn.functional.interpolate(torch.rand(1, 3, cells, cells) * 2 - 1, size=size))
    return torch.cat(pictures).permute(0, 2, 3, 1).contiguous()


def settle_batch_norms(module: nn.Module, pictures: torch.Tensor) -> None:
    """Gives each batch norm the statistics of its input, so that activations keep their scale at any depth."""
    module.eval()
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            # A positive shift keeps most units active. Without it, a deep random network amplifies rounding errors.
            nn.init.uniform_(layer.weight, 0.4, 0.8)
            nn.init.uniform_(layer.bias, 0.3, 0.9)
            layer.momentum = 1.0
            layer.train()
    with torch.no_grad():
        module(pictures)
    module.eval()


def quantize(path: Path, pictures: torch.Tensor) -> None:
    """Rewrites the file with int8 weights, activations, input and output."""
    tool = quantizer.Quantizer(path.read_bytes(), recipe.static_wi8_ai8())
    ranges = tool.calibrate({"serving_default": [{"args_0": picture[None].numpy()} for picture in pictures]})
    path.write_bytes(tool.quantize(ranges).quantized_model)


def check(path: Path, pictures: torch.Tensor) -> None:
    """Runs the file on LiteRT, and stops unless its output is finite and depends on the input."""
    interpreter = Interpreter(model_path=str(path))
    run, dtype = interpreter.get_signature_runner(), interpreter.get_input_details()[0]["dtype"]
    inputs = (pictures[[0, -1]].numpy() * (127 if dtype == np.int8 else 1)).astype(dtype)
    first, second = (run(args_0=picture[None])["output_0"].astype(np.float64) for picture in inputs)
    spread, change = first.std(), (first - second).std()
    print(f"{path.name}: the output's deviation is {spread:.3g}, and another input moves it by {change:.3g}")
    if not 0 < 0.05 * spread < change < np.inf:
        raise SystemExit(f"{path}: the output is not finite, or hardly depends on the input")


def write(network: Network, path: Path) -> None:
    torch.manual_seed(0)
    module = litert_torch.to_channel_last_io(network.build(), args=[0], outputs=[0] if network.gives_picture else None)
    pictures = draw_pictures(6, network.size)
    settle_batch_norms(module, pictures)
    litert_torch.convert(module, (pictures[:1],)).export(str(path))
    if network.int8:
        quantize(path, pictures)
    check(path, pictures)


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes networks that are not in the speed suite.")
    parser.add_argument("folder", type=Path, help="where to write the .tflite files")
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=list(NETWORKS), help="default: all")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.models:
        write(NETWORKS[name], arguments.folder / f"{name}.tflite")


if __name__ == "__main__":
    main()
