"""Converts a sentence encoder from Hugging Face to .tflite, and checks that Linnet agrees with LiteRT on it.

    pip install . litert-torch transformers
    python examples/minilm/convert.py FOLDER

The model is all-MiniLM-L6-v2, by the Sentence Transformers project, under the Apache 2.0 licence.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import litert_torch
import numpy as np
import torch
import transformers
from ai_edge_litert import interpreter as litert
from ai_edge_quantizer import quantizer, recipe
from numpy.typing import NDArray

import linnet

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS = 128
RECIPES = {"int8": recipe.dynamic_wi8_afp32, "int4": recipe.dynamic_wi4b32_afp32}

# The two sentences of a pair mean much the same, and have nothing to do with the other pairs.
PAIRS = [
    ("A small bird is singing in the hedge.", "A finch chirps from the bushes."),
    ("The train to the airport was delayed by an hour.", "My rail connection to the terminal ran sixty minutes late."),
    ("How do I reset my password?", "I forgot my login details and cannot get into my account."),
    ("Bake the loaf until its crust is golden.", "Leave the bread in the oven until it turns brown."),
]

Inputs = dict[str, NDArray[np.int32]]
Embeddings = NDArray[np.float32]


class SentenceEncoder(torch.nn.Module):  # type: ignore[misc]
    """The transformer, then the mean over the tokens that are not padding, scaled to unit length."""

    def __init__(self) -> None:
        super().__init__()
        self.transformer = transformers.AutoModel.from_pretrained(MODEL)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        tokens = self.transformer(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        mask = attention_mask.unsqueeze(-1).float()
        return torch.nn.functional.normalize((tokens * mask).sum(dim=1) / mask.sum(dim=1))


def tokenize(sentences: list[str]) -> list[Inputs]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    encoded = (tokenizer([text], padding="max_length", truncation=True, max_length=TOKENS) for text in sentences)
    return [{name: np.array(each[name], np.int32) for name in ("input_ids", "attention_mask")} for each in encoded]


def convert(folder: Path, sample: Inputs) -> dict[str, Path]:
    """Writes the model once for each type of weights."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {weights: folder / f"minilm_{weights}.tflite" for weights in ("float32", *RECIPES)}
    tensors = {name: torch.from_numpy(array) for name, array in sample.items()}
    litert_torch.convert(SentenceEncoder().eval(), sample_kwargs=tensors).export(str(paths["float32"]))
    for weights, make_recipe in RECIPES.items():
        result = quantizer.Quantizer(str(paths["float32"]), make_recipe()).quantize()
        paths[weights].write_bytes(result.quantized_model)
    return paths


def embed(interpreter: Any, samples: list[Inputs]) -> Embeddings:
    """Gives a row for each sentence. The interpreter may be Linnet's or LiteRT's."""
    encode = interpreter.get_signature_runner()
    return np.concatenate([encode(**sample)["output_0"] for sample in samples])


def rms(values: Embeddings) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def distance_and_bound(ours: Embeddings, theirs: list[Embeddings], quantized: bool) -> tuple[float, float]:
    """How far the embeddings are from the nearer of LiteRT's two results, and how far they may be."""
    first, second = theirs
    if quantized:
        # LiteRT's own paths round differently, and drift apart with depth.
        return min(rms(ours - first), rms(ours - second)), max(2 * rms(first - second), 0.02 * rms(second))
    distance = min(float(np.abs(ours - each).max()) for each in theirs)
    return distance, 1e-3 * float(np.abs(second).max(axis=1).min())


def check(path: Path, samples: list[Inputs], quantized: bool) -> bool:
    interpreter = linnet.Interpreter(model_path=path)
    ours = embed(interpreter, samples)
    with_and_without_xnnpack = (litert.OpResolverType.AUTO, litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    theirs = [
        embed(litert.Interpreter(model_path=str(path), experimental_op_resolver_type=kernels), samples)
        for kernels in with_and_without_xnnpack
    ]
    distance, bound = distance_and_bound(ours, theirs, quantized)
    # The bound means something only if the embedding of another sentence, even a similar one, is outside it.
    partners = np.arange(len(samples)) ^ 1
    swapped, _ = distance_and_bound(ours[partners], theirs, quantized)

    scores = ours @ ours.T
    pair = np.arange(len(samples)) // 2
    similar = float(scores[np.arange(len(samples)), partners].min())
    unrelated = float(scores[pair[:, None] != pair].max())

    nodes = interpreter.get_nodes()
    fallbacks = Counter(nodes[step.nodes[0]].op for step in interpreter.get_steps() if step.fallback)
    passed = distance <= bound < swapped and similar > unrelated
    print(f"{path.name} ({path.stat().st_size / 1e6:.1f} MB): {'ok' if passed else 'FAILED'}")
    print(f"  distance to LiteRT {distance:.2g}, bound {bound:.2g}, with sentences swapped {swapped:.2g}")
    print(f"  similar sentences score at least {similar:.3f}, unrelated ones at most {unrelated:.3f}")
    print(f"  steps on reference code: {dict(fallbacks) or 'none'}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=f"Converts {MODEL} and checks it on Linnet.")
    parser.add_argument("folder", type=Path, help="where to write the .tflite files")
    folder = parser.parse_args().folder
    samples = tokenize([sentence for pair in PAIRS for sentence in pair])
    paths = convert(folder, samples[0])
    results = [check(path, samples, quantized=weights in RECIPES) for weights, path in paths.items()]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
