"""Converts Whisper-tiny from Hugging Face to .tflite, and saves what else transcribe.py needs beside it.

    pip install litert-torch==0.10.0 transformers==5.23.0
    python examples/whisper/convert_whisper.py FOLDER

The model is by OpenAI, under the Apache 2.0 licence.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

import ai_edge_litert.schema_py_generated
import numpy as np
import transformers
from transformers.convert_slow_tokenizer import bytes_to_unicode

MODEL = "openai/whisper-tiny"
ENGLISH_TRANSCRIPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


def save_tables(path: Path) -> None:
    """The mel filters, the prompt, and the bytes of each token of text. The token after those ends a transcript."""
    processor = transformers.WhisperProcessor.from_pretrained(MODEL)
    tokenizer = processor.tokenizer
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    names = tokenizer.convert_ids_to_tokens(range(tokenizer.eos_token_id))
    np.savez_compressed(
        path,
        mel_filters=processor.feature_extractor.mel_filters,
        prompt=tokenizer.convert_tokens_to_ids(ENGLISH_TRANSCRIPT),
        pieces=[bytes(byte_of[letter] for letter in name) for name in names],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Converts {MODEL}.")
    parser.add_argument("folder", type=Path, help="where to write the models and whisper_tables.npz")
    folder = parser.parse_args().folder

    # The exporter imports TensorFlow only for its copy of the file format's schema, which LiteRT has too.
    sys.modules["tensorflow.lite.python"] = ai_edge_litert
    exporter = importlib.import_module("litert_torch.generative.export_hf.export")

    folder.mkdir(parents=True, exist_ok=True)
    save_tables(folder / "whisper_tables.npz")
    with tempfile.TemporaryDirectory(dir=folder) as work:
        task = "automatic_speech_recognition"
        exporter.export(MODEL, work, task, keep_temporary_files=True, bundle_litert_lm=False, input_sec=30)
        for path in Path(work).glob("*.tflite"):
            weights = "hybrid" if "quantized" in path.name else "f32"
            print(path.replace(folder / f"whisper_tiny_{weights}.tflite"))


if __name__ == "__main__":
    main()
