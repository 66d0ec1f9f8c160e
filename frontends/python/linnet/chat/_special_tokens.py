"""The metadata's start and stops, in the terms of the tokenizer."""

from dataclasses import dataclass

from linnet.chat._metadata import Metadata, TextOrTokens
from linnet.chat._tokenizer import Tokenizer


@dataclass(frozen=True)
class SpecialTokens:
    start: list[int]
    token_stops: list[tuple[int, ...]]
    text_stops: list[str]
    suppressed: list[int]
    bos_token: str
    """The name by which a template writes the start, as `eos_token` is for the end of a text."""
    eos_token: str


def find_special_tokens(metadata: Metadata, tokenizer: Tokenizer) -> SpecialTokens:
    def resolve(given: TextOrTokens) -> TextOrTokens:
        """The name of a control token stands for the token. Exporters leave the template's line end behind it."""
        token = tokenizer.control_tokens.get(given.strip()) if isinstance(given, str) else None
        return given if token is None else (token,)

    given_start = resolve(metadata.start)
    start = tokenizer.encode(given_start) if isinstance(given_start, str) else list(given_start)
    if not all(0 <= token < tokenizer.size for token in (*start, *metadata.suppressed_tokens)):
        raise ValueError("the file's metadata names a token that its tokenizer lacks")

    # Exporters list the stops in no order. Those that they give as numbers are the model's ends of text.
    stops = [resolve(stop) for stop in sorted(metadata.stops, key=lambda stop: isinstance(stop, str))]
    token_stops = [stop for stop in stops if isinstance(stop, tuple)]
    names = {(token,): name for name, token in tokenizer.control_tokens.items()}
    ends = [names[stop] for stop in token_stops if stop in names]
    return SpecialTokens(
        start=start,
        token_stops=token_stops,
        # A text that holds one of those ends is never reached, and would only delay what comes before the end.
        text_stops=[stop for stop in stops if isinstance(stop, str) and not any(end in stop for end in ends)],
        suppressed=list(metadata.suppressed_tokens),
        bos_token="".join(piece.text for piece in tokenizer.decode(start)),
        eos_token=ends[0] if ends else "",
    )
