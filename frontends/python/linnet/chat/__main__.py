"""A chat in the terminal: `python -m linnet.chat model.litertlm`."""

import argparse
import importlib
import io
import os
import re
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

from linnet.chat import CacheFullError, Chat

_KEYS = "/reset starts a new conversation. Ctrl-C stops a reply, and Ctrl-D ends the chat."
_ENCODING = "utf-8-sig"  # UTF-8, with or without the mark that some editors put first.
_TERMINAL_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m linnet.chat",
        description="Chats with a language model. Each line of standard input is a message.",
        epilog=_KEYS,
    )
    parser.add_argument("model", help="a .litertlm or .task file")
    one_message = parser.add_mutually_exclusive_group()
    one_message.add_argument("--prompt", metavar="TEXT", help="answer this one message, and exit")
    one_message.add_argument("--prompt-file", metavar="FILE", type=Path, help="the same for a UTF-8 file's whole text")
    parser.add_argument("--system", metavar="TEXT", help="the system message")
    parser.add_argument("--max-tokens", metavar="N", type=_positive, help="end each reply after this many tokens")
    parser.add_argument("--threads", metavar="N", type=_positive, help="by default, one for each core, up to 8")
    sampling = parser.add_argument_group("sampling", "The defaults are the file's. Without any, replies are greedy.")
    sampling.add_argument("--temperature", metavar="T", type=float, help="0 always takes the likeliest token")
    sampling.add_argument("--top-k", metavar="K", type=_positive, help="choose among the K likeliest tokens")
    sampling.add_argument("--top-p", metavar="P", type=float, help="choose among the likeliest that add up to P")
    sampling.add_argument("--seed", metavar="N", type=int, help="makes sampled replies repeatable")
    return parser.parse_args()


def _printable(text: str) -> str:
    """A file's text could otherwise give commands to the terminal."""
    return _TERMINAL_CONTROLS.sub("", text)


def _note(text: str) -> None:
    print(_printable(text), file=sys.stderr)


def _answer(chat: Chat, message: str, max_tokens: int | None) -> None:
    pieces = chat.stream(message, max_tokens=max_tokens)
    to_terminal = sys.stdout.isatty()
    try:
        for piece in pieces:
            print(_printable(piece) if to_terminal else piece, end="", flush=True)
    finally:
        print(flush=True)


def _converse(chat: Chat, max_tokens: int | None) -> None:
    interactive = sys.stdin.isatty()
    if interactive:
        if find_spec("readline"):
            importlib.import_module("readline")  # With it, `input` has line editing and history.
        _note(_KEYS)
    while True:
        try:
            line = input("> " if interactive else "").strip()
        except EOFError:
            if interactive:
                print()
            return
        try:
            if line == "/reset":
                chat.reset()
            elif line:
                _answer(chat, line, max_tokens)
        except KeyboardInterrupt:
            _note("(stopped)")
        except (CacheFullError, ValueError) as error:
            if not interactive:  # The lines that follow were written for a conversation that went on.
                raise
            _note(f"({error}. /reset starts a new conversation.)")


def _run(arguments: argparse.Namespace) -> None:
    message = arguments.prompt_file.read_text(_ENCODING).strip() if arguments.prompt_file else arguments.prompt
    if message == "":
        raise ValueError("the prompt is empty")
    names = ("system", "temperature", "top_k", "top_p", "seed", "threads")
    chat = Chat(arguments.model, **{name: value for name in names if (value := getattr(arguments, name)) is not None})
    if message is None:
        _converse(chat, arguments.max_tokens)
    else:
        _answer(chat, message, arguments.max_tokens)


def main() -> int:
    arguments = _parse_arguments()
    if isinstance(sys.stdin, io.TextIOWrapper) and not sys.stdin.isatty():
        sys.stdin.reconfigure(encoding=_ENCODING, errors="strict", newline=None)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        _run(arguments)
    except KeyboardInterrupt:
        _note("")
        return 128 + signal.SIGINT
    except BrokenPipeError:  # The reader has had enough. Python would complain as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except UnicodeDecodeError as error:
        _note(f"linnet.chat: the input is not UTF-8 text ({error.reason}): save it as UTF-8")
        return 1
    except (ImportError, MemoryError, OSError, RuntimeError, ValueError) as error:
        _note(f"linnet.chat: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
