"""Checks that models with trained weights give on Linnet what they give on LiteRT.

The folder holds what the converters in examples/smollm2, for both kinds of weights, and in examples/whisper wrote.
Run it with `make bench-real-weights ARGS="FOLDER SPEECH"`.
"""

import argparse
import runpy
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from language_model import LanguageModel, Signature
from linnet import Model
from linnet.chat import Chat, Message
from peers import import_runtime

PROMPTS = [
    "Explain why the sky is blue.",
    "Write a Python function that tells whether a number is prime, and explain it.",
    "Tell me a story about a lighthouse keeper in Tromsø.",
    "What should I pack for a week of hiking in the mountains?",
    # Longer than a chunk of prefill.
    "Describe this schedule in your own words. "
    + " ".join(f"On day {day} the team inspects bridge number {day * 37 % 100}." for day in range(1, 13)),
]
TOKENS = 64
ENGINES = {"Linnet": "linnet", "LiteRT": "litert-compiled"}
TRANSCRIBE = Path(__file__).parents[1] / "examples/whisper/transcribe.py"

Tokens = list[int]
Logits = NDArray[np.float32]


def run(model: LanguageModel, signature: Signature, start: int, tokens: Tokens) -> None:
    signature.move_to(start, model.cache_length)
    signature.inputs["tokens"].write(np.pad(tokens, (0, signature.token_count - len(tokens))).astype(np.int32))
    signature.run()


def continuation(model: LanguageModel, prompt: Tokens, forced: Tokens | None) -> Iterator[Logits]:
    """The logits of each step. The next token is the likeliest, or else the next of those that are forced."""
    *context, token = prompt
    for start in range(0, len(context), model.prefill.token_count):
        run(model, model.prefill, start, context[start : start + model.prefill.token_count])
    for step in range(TOKENS):
        run(model, model.decode, len(context) + step, [token])
        logits = model.logits().ravel()
        yield logits
        token = forced[step] if forced else int(logits.argmax())


def logits_of(
    engine: str, path: Path, threads: int, prompts: Sequence[Tokens], forced: Sequence[Tokens] | None = None
) -> Logits:
    """Gives [prompt, step, token]."""
    with tempfile.NamedTemporaryFile(suffix=".tflite") as plain:  # LiteRT opens no .litertlm file.
        Path(plain.name).write_bytes(next(part for part in Model(path).parts if part.kind == "model").read())
        model = LanguageModel(engine, plain.name, threads, {})
        steps = (continuation(model, prompt, forced[i] if forced else None) for i, prompt in enumerate(prompts))
        return np.array([list(each) for each in steps])


def log_softmax(logits: Logits) -> NDArray[Any]:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def mean_kl(exact: Logits, approximate: Logits) -> float:
    pairs = zip(map(log_softmax, exact), map(log_softmax, approximate), strict=True)
    return float(np.mean([(np.exp(p) * (p - q)).sum(axis=-1) for p, q in pairs]))


def verdict(passed: bool, text: str) -> bool:
    print(f"{'ok    ' if passed else 'FAILED'} {text}", flush=True)
    return passed


def check_smollm2(folder: Path, threads: int) -> Iterator[bool]:
    float32, int8 = folder / "smollm2_f32.litertlm", folder / "smollm2_int8.litertlm"
    chat = Chat(float32, threads=threads)
    prompts, replies = [], []
    for text in PROMPTS:
        chat.reset()
        prompts.append(chat._prompt([Message("user", text)]))
        replies.append(chat.send(text, max_tokens=TOKENS))

    ours, theirs = (logits_of(engine, float32, threads, prompts) for engine in ENGINES.values())
    greedy = theirs.argmax(axis=-1).tolist()
    for prompt, reply, our_tokens, their_tokens in zip(prompts, replies, ours.argmax(axis=-1), greedy, strict=True):
        same = int(np.sum(our_tokens == their_tokens))
        their_reply = "".join(piece.text for piece in chat._tokenizer.decode(their_tokens)).partition("<|im_end|>")[0]
        yield verdict(
            same == TOKENS, f"float32, {len(prompt)} tokens of prompt: {same} of {TOKENS} tokens are LiteRT's"
        )
        yield verdict(reply == their_reply, f"  and the chat's reply is their text: {reply[:60]!r}")

    our_kl, their_kl = (mean_kl(theirs, logits_of(each, int8, threads, prompts, greedy)) for each in ENGINES.values())
    yield verdict(our_kl <= their_kl, f"int8, KL from float32: Linnet {our_kl:.4f}, LiteRT {their_kl:.4f}")


def check_whisper(folder: Path, speech: Path, threads: int) -> Iterator[bool]:
    example = runpy.run_path(str(TRANSCRIBE))
    samples = example["read_speech"](speech)
    for name in ("whisper_tiny_f32.tflite", "whisper_tiny_hybrid.tflite"):
        interpreters = (
            import_runtime(engine).Interpreter(model_path=str(folder / name), num_threads=threads)
            for engine in ("linnet", "litert")
        )
        ours, theirs = (example["transcribe"](each, folder / "whisper_tables.npz", samples) for each in interpreters)
        yield verdict(bool(ours) and ours == theirs, f"{name}: Linnet {ours!r}, LiteRT {theirs!r}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the converted models")
    parser.add_argument("speech", type=Path, help="English speech at 16 kHz")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", choices=["smollm2", "whisper"])
    arguments = parser.parse_args()
    checks = {
        "smollm2": check_smollm2(arguments.folder, arguments.threads),
        "whisper": check_whisper(arguments.folder, arguments.speech, arguments.threads),
    }
    results = [passed for name, check in checks.items() if arguments.only in (None, name) for passed in check]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
