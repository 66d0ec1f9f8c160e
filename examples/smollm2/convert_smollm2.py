"""Converts a small chat model from Hugging Face to .litertlm.

    pip install ".[chat]" litert-torch==0.10.0 transformers==5.23.0
    python examples/smollm2/convert_smollm2.py FOLDER
    python -m linnet.chat FOLDER/smollm2_int8.litertlm

The model is SmolLM2-135M-Instruct, by Hugging Face, under the Apache 2.0 licence.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

import ai_edge_litert.schema_py_generated

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RECIPES = {"int8": "dynamic_wi8_afp32", "f32": ""}


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Converts {MODEL}.")
    parser.add_argument("folder", type=Path, help="where to write smollm2_WEIGHTS.litertlm")
    parser.add_argument("--weights", choices=RECIPES, default="int8")
    parser.add_argument("--cache", type=int, default=1280, help="the most tokens that a conversation can have")
    arguments = parser.parse_args()

    # The exporter imports TensorFlow only for its copy of the file format's schema, which LiteRT has too.
    sys.modules["tensorflow.lite.python"] = ai_edge_litert
    exporter = importlib.import_module("litert_torch.generative.export_hf.export")

    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as work:
        exporter.export(MODEL, work, cache_length=arguments.cache, quantization_recipe=RECIPES[arguments.weights])
        print(Path(work, "model.litertlm").replace(arguments.folder / f"smollm2_{arguments.weights}.litertlm"))


if __name__ == "__main__":
    main()
