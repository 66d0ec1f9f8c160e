"""The published models of the test data, and realistic inputs for them."""

import functools
import json
import lzma
import wave
from dataclasses import dataclass

import numpy as np
from PIL import Image

from shared_data import SHARED, shared
from tflite_file import TYPE_NAMES, scales_of

PHOTOS = ("orange.png", "cat.bmp", "bird.bmp", "grace_hopper.bmp")
SOUNDS = ("speech_16khz.wav", "yes_16khz.wav", "no_16khz.wav", "silence_16khz.wav")
TAKE_WAVEFORMS = {"yamnet_int8", "basic_pitch_float32", "lyra_encoder_mixed_int8", "dtln_stage2_hybrid"}

MODELS = sorted(
    path.name.partition(".")[0] for path in [*SHARED.glob("models/*.tflite"), *SHARED.glob("large-models/*.tflite.xz")]
)


def model_bytes(name):
    for path in [*SHARED.glob(f"large-models/{name}.tflite.xz"), *SHARED.glob(f"modern-models/{name}.tflite*")]:
        return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    return shared(f"models/{name}.tflite").read_bytes()


@functools.cache
def _manifest():
    return {entry["name"]: entry for entry in json.loads(shared("models/manifest.json").read_text())}


def manifest_entry(name):
    """Empty for the large models, which have none."""
    return _manifest().get(f"{name}.tflite", {})


@dataclass(frozen=True)
class Port:
    """An input: its shape, its type, and the range of its stored values."""

    shape: tuple[int, ...]
    dtype: np.dtype
    low: float
    high: float

    def filled(self, fractions):
        """Maps 0 to 1 onto the range."""
        values = self.low + np.reshape(fractions, self.shape) * (self.high - self.low)
        return (values if self.dtype.kind == "f" else np.rint(values)).astype(self.dtype)


def input_ports(name, model):
    graph, described = model.subgraphs[0], manifest_entry(name).get("inputs")
    ports = []
    for position, index in enumerate(graph.inputs):
        tensor = graph.tensors[index]
        dtype = np.dtype(TYPE_NAMES[tensor.type])
        whole_range = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype in (np.int8, np.uint8) else (-1, 1)
        if dtype in (np.int32, np.int64, np.bool_):
            whole_range = (0, 1)  # Ids and masks, for which little else is sure to be valid.
        if dtype == np.int16 and scales_of(tensor).size == 1:
            reach = min(1 / scales_of(tensor)[0], np.iinfo(dtype).max)  # Reals from -1 to 1, as for floats.
            whole_range = (-reach, reach)
        low, high = described[position]["range"] if described else whole_range
        ports.append(Port(tuple(int(size) for size in tensor.shape), dtype, low, high))
    return ports


def _photo(shape, sample):
    """The photo as fractions of white, or None if the shape is not a picture's."""
    planar = len(shape) == 4 and shape[1] == 3 and shape[3] > 4
    if len(shape) == 3 and shape[1] == shape[2]:
        shape = (*shape, 1)
    if len(shape) != 4:
        return None
    batch, height, width, channels = (shape[0], *shape[2:], 3) if planar else shape
    if batch != 1 or channels not in (1, 3) or min(height, width) < 24:
        return None
    image = Image.open(shared(f"inputs/{PHOTOS[sample % len(PHOTOS)]}")).convert("RGB" if channels == 3 else "L")
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)) / 255
    return pixels.transpose(2, 0, 1) if planar else pixels


def _sound(count, sample):
    with wave.open(str(shared(f"inputs/{SOUNDS[sample % len(SOUNDS)]}"))) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2") / 32768
    loudest = int(abs(samples).argmax())
    return (np.resize(np.roll(samples, count // 2 - loudest - sample * 40), count) + 1) / 2


def make_inputs(name, ports, sample):
    """The inputs numbered `sample`: photos and sounds where the model takes them, else seeded noise."""
    random = np.random.default_rng(sample)
    inputs = []
    for position, port in enumerate(ports):
        fractions = _photo(port.shape, sample)
        if position == 0 and name in TAKE_WAVEFORMS:
            fractions = _sound(int(np.prod(port.shape)), sample)
        if fractions is None:
            # Noise of one level averages out to the same output every time, so its level and spread vary too.
            low, high = np.sort(random.random(2)) if sample else (0, 1)
            fractions = random.uniform(low, high, port.shape)
        inputs.append(port.filled(fractions))
    return inputs
