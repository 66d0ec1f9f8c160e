"""Text to tokens and back, with control tokens only where the template or the model put them.

A template mixes its own text with the messages, and the result no longer shows which is which. So `quote` first puts a
mark into a message after each character that could begin a control token. The name of one is then broken, even if two
messages each bring a half. `encode` finds the names that are still whole, and drops the marks.
"""

import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from linnet.chat._vocabularies import Vocabulary

_MARK = "\ud800"  # A lone surrogate, which valid text never holds.
_INCOMPLETE = "\N{REPLACEMENT CHARACTER}"
_NOTHING = "(?!)"  # A pattern that never matches.


class Piece(NamedTuple):
    text: str
    is_control: bool


def unquote(text: str) -> str:
    return text.encode(errors="ignore").decode()


class Tokenizer:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.size = vocabulary.size
        self.control_tokens = vocabulary.control_tokens
        self._control_names = {token: name for name, token in self.control_tokens.items()}
        longest_first = sorted(self.control_tokens, key=len, reverse=True)
        self._control_pattern = re.compile(f"({_any_of(longest_first)})(?!{_MARK})")
        self._initial_pattern = re.compile(_any_of({name[0] for name in self.control_tokens}))
        # Decoders drop the space that begins a text. Tokens from the middle of one are decoded behind a word.
        self._word = vocabulary.encode("a")
        self._word_length = len(vocabulary.decode(self._word))

    def quote(self, text: str, control_offsets: Container[int] = ()) -> str:
        """Keeps the text from becoming control tokens, except for those that begin at the offsets."""
        return self._initial_pattern.sub(
            lambda found: found[0] if found.start() in control_offsets else found[0] + _MARK, text
        )

    def encode(self, text: str) -> list[int]:
        first, *rest = self._control_pattern.split(text)
        tokens = self._without_control_tokens(self._vocabulary.encode(unquote(first)))
        for name, following in zip(rest[::2], rest[1::2], strict=True):
            tokens.append(self.control_tokens[name])
            tokens += self._without_control_tokens(self._encode_after(name, unquote(following)))
        return tokens

    def decode(self, tokens: Iterable[int]) -> Iterator[Piece]:
        """Gives text as soon as its characters are whole."""
        before: list[int] = []
        waiting: list[int] = []

        def waiting_text() -> str:
            return self._vocabulary.decode(before + waiting)[self._word_length if before else 0 :]

        for token in tokens:
            if token in self._control_names:
                if waiting:
                    yield Piece(waiting_text(), is_control=False)
                yield Piece(self._control_names[token], is_control=True)
            else:
                waiting.append(token)
                if (text := waiting_text()).endswith(_INCOMPLETE):
                    continue
                yield Piece(text, is_control=False)
            before, waiting = self._word, []
        if waiting:  # The text was cut off within a character.
            yield Piece(waiting_text().rstrip(_INCOMPLETE), is_control=False)

    def _encode_after(self, name: str, text: str) -> list[int]:
        """A control token bears on the text behind it: it may swallow a space, or keep one from being added."""
        tokens, control = self._vocabulary.encode(name + text), self.control_tokens[name]
        if control in tokens[:2]:  # A space may have been added before it.
            return tokens[tokens.index(control) + 1 :]
        return self._vocabulary.encode(text)

    def _without_control_tokens(self, tokens: list[int]) -> list[int]:
        """Spells out those that the library made. Going by its result also covers the names that it normalized."""
        plain = []
        for token in tokens:
            plain += self._spell(self._control_names[token]) if token in self._control_names else [token]
        return plain

    def _spell(self, name: str) -> list[int]:
        tokens = []
        for character in name:
            # Encoding a character alone may add a space. But only in ASCII is its piece sure to have the same name.
            token = self._vocabulary.find(character) if character.isascii() else None
            tokens += self._vocabulary.encode(character) if token is None else [token]
        return [token for token in tokens if token not in self._control_names]


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, texts)) or _NOTHING
