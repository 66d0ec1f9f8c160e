"""A conversation with a language model."""

import math
import operator
import os
from collections.abc import Generator, Iterator

from linnet._model import Model
from linnet._options import OptionValue
from linnet.chat._decoder import Decoder
from linnet.chat._inputs import open_embedders
from linnet.chat._metadata import read_metadata
from linnet.chat._sampling import Sampler, Sampling
from linnet.chat._special_tokens import find_special_tokens
from linnet.chat._stops import Stops
from linnet.chat._template import Message
from linnet.chat._tokenizer import Tokenizer, unquote
from linnet.chat._vocabularies import open_vocabulary

# Far more than tokens have on average. A longer message is refused before any time goes into it.
_MAX_CHARACTERS_PER_TOKEN = 256


class CacheFullError(RuntimeError):
    """A message or a reply does not fit into the model's cache. `Chat.reset` makes room."""


class Chat:
    """A conversation with the model of a .litertlm or .task file. Use it from one thread at a time."""

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes,
        /,
        *,
        system: str | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        **options: OptionValue,
    ) -> None:
        """Opens a file or its bytes. `options` are any of `linnet.list_options()`.

        Sampling settings that are left out are the file's. If it has none, or with a temperature of 0, a reply takes
        the likeliest token each time.

        Raises ValueError for a bad file or setting, and ModuleNotFoundError without the extra `chat`.
        """
        sampling = Sampling(temperature, top_k, top_p, seed)
        model = Model(source, strict_shapes=False, **options)
        parts = {part.kind: part for part in reversed(model.parts)}  # The first of each kind.
        metadata = read_metadata(parts)
        self._template, self._sampling = metadata.template, sampling.over(metadata.sampling)
        self._tokenizer = Tokenizer(open_vocabulary(parts, metadata.byte_level))
        self._special = find_special_tokens(metadata, self._tokenizer)
        embedders = open_embedders(source, model.parts, options)
        self._decoder = Decoder(
            model, embedders, metadata.max_tokens, metadata.sliding_window, metadata.empty_cache_value
        )
        self._opening = [] if system is None else [self._message("system", system)]
        self._reply: Generator[str, None, None] | None = None
        self.reset()

    @property
    def messages(self) -> list[Message]:
        """A copy of the conversation so far."""
        return [Message(role, unquote(content)) for role, content in self._messages]

    @property
    def capacity(self) -> int:
        """How many tokens a conversation can have, with those of the template."""
        return self._decoder.capacity

    def send(self, text: str, *, max_tokens: int | None = None) -> str:
        """Gives the whole reply to a message."""
        return "".join(self.stream(text, max_tokens=max_tokens))

    def stream(self, text: str, *, max_tokens: int | None = None) -> Iterator[str]:
        """Gives the reply to a message in pieces, as they are computed.

        The conversation keeps as much of the reply as was given, however it ends: by an exception such as
        KeyboardInterrupt, or because the caller stops asking. If that is nothing, it drops the message too.

        Raises CacheFullError at once if the message does not fit, and after the last piece if the reply does not.
        """
        if max_tokens is not None and operator.index(max_tokens) < 1:
            raise ValueError(f"max_tokens must be 1 or more, but is {max_tokens}")
        self._end_reply()
        messages = [*self._messages, self._message("user", text)]
        self._reply = self._answer(messages, self._prompt(messages), max_tokens)
        return self._reply

    def reset(self) -> None:
        """Starts a new conversation, with the same system message. With a seed, it gives the same replies again."""
        self._end_reply()
        self._messages = self._opening
        self._sampler = Sampler(self._sampling)

    def _end_reply(self) -> None:
        if self._reply is not None:
            self._reply.close()

    def _message(self, role: str, text: str) -> Message:
        if not isinstance(text, str):
            raise TypeError(f"a message must be a str, not {type(text).__name__}")
        if len(text) > self.capacity * _MAX_CHARACTERS_PER_TOKEN:
            raise CacheFullError(f"a message of {len(text)} characters does not fit a cache of {self.capacity} tokens")
        if unquote(text) != text:
            raise ValueError("the message is not valid Unicode: it may have been read in the wrong encoding")
        return Message(role, self._tokenizer.quote(text))

    def _prompt(self, messages: list[Message]) -> list[int]:
        special = self._special
        tokens = self._tokenizer.encode(self._template.render(messages, special.bos_token, special.eos_token))
        if tokens[: len(special.start)] != special.start:
            tokens = special.start + tokens
        if not tokens:
            raise ValueError("the message is empty, and the file has neither a start token nor a template")
        if len(tokens) > self.capacity:
            raise CacheFullError(
                f"the cache is full: with this message the conversation has {len(tokens)} tokens, "
                f"and the model's cache holds {self.capacity}"
            )
        return tokens

    def _generate(self, prompt: list[int], count: int) -> Iterator[tuple[int, ...]]:
        logits = self._decoder.start(prompt)
        suppressed = [token for token in self._special.suppressed if token < len(logits)]
        for made in range(1, count + 1):
            logits = logits[: self._tokenizer.size]  # Models round their vocabularies up.
            if suppressed:
                logits[suppressed] = -math.inf
            token = self._sampler.choose(logits)
            yield (token,)
            if made < count:
                logits = self._decoder.step(token)

    def _answer(self, messages: list[Message], prompt: list[int], max_tokens: int | None) -> Generator[str, None, None]:
        room = self.capacity - len(prompt) + 1  # The last token of a reply never enters the cache.
        token_stops, text_stops = Stops(self._special.token_stops), Stops(self._special.text_stops)
        runs = token_stops.cut(self._generate(prompt, min(room, max_tokens or room)))
        control_offsets: set[int] = set()

        def texts() -> Iterator[str]:
            offset = 0
            for piece in self._tokenizer.decode(token for run in runs for token in run):
                if piece.is_control:
                    control_offsets.add(offset)
                offset += len(piece.text)
                yield piece.text

        quoted, given = "", 0
        for text in text_stops.cut(texts()):
            # A reply is quoted too, or a user could have the model spell out a control token for the next prompt.
            quoted += self._tokenizer.quote(text, {at for at in range(len(text)) if given + at in control_offsets})
            given += len(text)
            self._messages = [*messages, Message("assistant", quoted)]
            yield text
        self._messages = [*messages, Message("assistant", quoted)]
        if not (token_stops.found or text_stops.found) and (max_tokens is None or max_tokens > room):
            raise CacheFullError(f"the cache is full: the reply was cut off at the model's {self.capacity} tokens")
