"""The tokenizer libraries, behind one interface."""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from linnet._parts import Part
from linnet.chat._extra import require
from linnet.chat._protos import parse

_MAX_JSON_BYTES = 256 << 20
_SIZE_BYTES = 8  # Of the uint64 before the compressed JSON.
_CONTROL, _USER_DEFINED = 3, 4  # Among SentencePiece's types of piece.

# Tokenizers do not mark all their control tokens: Gemma's <start_of_turn> and Qwen's <think> are merely added ones.
_MARKUP = re.compile(r"<.+>|\[.+\]")
_BYTE = re.compile(r"<0x[0-9A-F]{2}>")


class Vocabulary(Protocol):
    size: int
    control_tokens: dict[str, int]

    def encode(self, text: str) -> list[int]:
        """Adds no start token. It may turn the name of a control token into that token."""

    def decode(self, tokens: Sequence[int]) -> str:
        """Gives U+FFFD for the bytes of an incomplete character."""

    def find(self, piece: str) -> int | None:
        """The token that has this name."""


def _is_control(added: Mapping[str, Any], model: Mapping[str, Any]) -> bool:
    """The unknown token and the tokens of bytes look like control tokens, but stand for text."""
    name = added["content"]
    if not name or _BYTE.fullmatch(name) or name == model.get("unk_token") or added["id"] == model.get("unk_id"):
        return False
    return bool(added["special"] or _MARKUP.fullmatch(name))


class HuggingFace:
    def __init__(self, part: bytes) -> None:
        require("tokenizers", "tokenizers")
        import tokenizers

        try:
            inflater = zlib.decompressobj()
            content = inflater.decompress(part[_SIZE_BYTES:], _MAX_JSON_BYTES)
            if not inflater.eof:
                raise ValueError(f"it is cut short, or larger than {_MAX_JSON_BYTES >> 20} MiB")
            # With these two settings, the library would cut or pad a prompt without a word.
            description = json.loads(content) | {"truncation": None, "padding": None}
            loaded: Any = tokenizers.Tokenizer.from_str(json.dumps(description))
            # Version 1 added this step. The converter's `transformers` needs an earlier one.
            self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
            self.control_tokens = {
                added["content"]: self._tokenizer.token_to_id(added["content"])
                for added in description.get("added_tokens", [])
                if _is_control(added, description["model"])
            }
        except Exception as error:  # The library raises plain ones.
            raise ValueError(f"cannot read the file's tokenizer: {error}") from None
        self.size: int = max(self._tokenizer.get_vocab().values(), default=-1) + 1

    def encode(self, text: str) -> list[int]:
        try:
            return list(self._tokenizer.encode(text, add_special_tokens=False).ids)
        except Exception as error:
            raise ValueError(f"the file's tokenizer failed: {error}") from None

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))

    def find(self, piece: str) -> int | None:
        token: int | None = self._tokenizer.token_to_id(piece)
        return token


class SentencePiece:
    def __init__(self, part: bytes) -> None:
        require("sentencepiece", "sentencepiece")
        import sentencepiece

        self._processor: Any = sentencepiece.SentencePieceProcessor()
        try:
            self._processor.LoadFromSerializedProto(part)
        except (RuntimeError, ValueError) as error:
            raise ValueError(f"cannot read the file's tokenizer: {error}") from None
        pieces = parse("ModelProto", part).pieces
        self.size = len(pieces)
        self.control_tokens = {
            each.piece: token
            for token, each in enumerate(pieces)
            if each.type == _CONTROL or (each.type == _USER_DEFINED and _MARKUP.fullmatch(each.piece))
        }

    def encode(self, text: str) -> list[int]:
        return list(self._processor.encode(text))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._processor.decode(list(tokens)))

    def find(self, piece: str) -> int | None:
        token: int = self._processor.piece_to_id(piece)
        return None if self._processor.is_unknown(token) else token


class ByteLevelSentencePiece(SentencePiece):
    """Its pieces spell bytes in GPT-2's alphabet: printable Latin-1 stands for itself, and the rest follows U+00FF."""

    def __init__(self, part: bytes) -> None:
        super().__init__(part)
        unprintable = [byte for byte in range(256) if byte == ord(" ") or not chr(byte).isprintable()]
        self._letters = {byte: 256 + rank for rank, byte in enumerate(unprintable)}
        self._bytes = {letter: byte for byte, letter in self._letters.items()}

    def encode(self, text: str) -> list[int]:
        return super().encode(text.encode().decode("latin-1").translate(self._letters))

    def decode(self, tokens: Sequence[int]) -> str:
        return super().decode(tokens).translate(self._bytes).encode("latin-1", "replace").decode(errors="replace")


def open_vocabulary(parts: Mapping[str, Part], byte_level: bool) -> Vocabulary:
    """`parts` are by their kinds."""
    if "sentencepiece" in parts:
        return (ByteLevelSentencePiece if byte_level else SentencePiece)(parts["sentencepiece"].read())
    if "hf_tokenizer" in parts:
        return HuggingFace(parts["hf_tokenizer"].read())
    raise ValueError("the file has no tokenizer: a chat needs a .litertlm or .task file with one")
