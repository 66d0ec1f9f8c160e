"""Transcribes up to 30 seconds of English speech with the Whisper model that convert_whisper.py wrote.

pip install . soundfile
python examples/whisper/transcribe.py FOLDER/whisper_tiny_hybrid.tflite speech.wav
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import linnet

RATE, SECONDS = 16000, 30
FRAME, HOP = 400, 160  # In samples.


def read_speech(path: Path) -> NDArray[Any]:
    about = soundfile.info(path)
    if about.samplerate != RATE or about.duration > SECONDS:
        raise ValueError(
            f"{path} has {about.duration:.1f} s at {about.samplerate} Hz, and Whisper takes {SECONDS} s at {RATE} Hz"
        )
    return np.asarray(soundfile.read(path, always_2d=True)[0].mean(axis=1))


def log_mel_spectrogram(samples: NDArray[Any], mel_filters: NDArray[Any]) -> NDArray[np.float32]:
    """Gives [1, bands, frames], scaled as in Whisper's training."""
    padded = np.pad(np.pad(samples, (0, RATE * SECONDS - len(samples))), FRAME // 2, mode="reflect")
    frames = sliding_window_view(padded, FRAME)[::HOP][:-1] * np.hanning(FRAME + 1)[:-1]
    levels = np.log10(np.maximum(np.abs(np.fft.rfft(frames)) ** 2 @ mel_filters, 1e-10))
    levels = np.maximum(levels, levels.max() - 8)
    return np.ascontiguousarray((levels.T[None] + 4) / 4, np.float32)


def transcribe(interpreter: Any, tables_path: Path, samples: NDArray[Any]) -> str:
    """The interpreter may be Linnet's or LiteRT's."""
    with np.load(tables_path) as tables:
        mel_filters, prompt, pieces = tables["mel_filters"], tables["prompt"], tables["pieces"]
    encode, decode = interpreter.get_signature_runner("encode"), interpreter.get_signature_runner("decode")
    sound = encode(args_0=log_mel_spectrogram(samples, mel_filters))["output_0"]

    # This decoder has no cache. It reads all tokens each time, and the mask hides those that are still to come.
    tokens = np.zeros(decode.get_input_details()["args_1"]["shape"], np.int32)
    tokens[0, : len(prompt)] = prompt
    mask = np.where(np.tri(tokens.size, dtype=bool), 0, -np.inf).astype(np.float32)[None, None]
    end_of_text, text = len(pieces), b""
    for position in range(len(prompt), tokens.size):
        logits = decode(args_0=sound, args_1=tokens, args_2=mask)["output_0"][0, position - 1]
        tokens[0, position] = token = logits[: end_of_text + 1].argmax()
        if token == end_of_text:
            break
        text += pieces[token]
    return text.decode(errors="replace").strip()


def main() -> None:
    parser = argparse.ArgumentParser(description="Transcribes English speech.")
    parser.add_argument("model", type=Path, help="a .tflite file, with whisper_tables.npz beside it")
    parser.add_argument("speech", type=Path, help=f"a sound file of up to {SECONDS} seconds, at {RATE} Hz")
    arguments = parser.parse_args()
    try:
        samples = read_speech(arguments.speech)
        interpreter = linnet.Interpreter(model_path=arguments.model)
        print(transcribe(interpreter, arguments.model.with_name("whisper_tables.npz"), samples))
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
