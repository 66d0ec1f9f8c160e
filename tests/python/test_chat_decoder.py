"""The chat's tokens reach the right places of the cache, whatever inputs the model has."""

from itertools import pairwise

import numpy as np
import pytest

import linnet
from chat_files import add_signature, embedder, language_model
from linnet.chat._decoder import Decoder
from linnet.chat._inputs import Chunk, Context, Embedder, filler
from linnet.chat._sampling import Sampler, Sampling
from linnet.chat._stops import Stops
from tflite_file import ModelWriter

CAPACITY, WINDOW = 50, 5
MODELS = {
    "float mask": {},
    "float16 mask": {"masks": {"mask": np.float16}},
    "bool mask and param_tensor": {"masks": {"mask": bool}, "source": "param_tensor"},
    "no mask, positions before heads": {"masks": {}, "axis": 1},
    "no mask, heads before positions": {"masks": {}},
    "positions last": {"axis": 3},
    "two masks": {"masks": {"mask": np.float32, "local_mask": bool}},
    "embedders": {"source": "embeddings"},
    "several prefills": {"prefills": (4, 32, 16)},
    "no prefill": {"prefills": ()},
    "recurrent state": {"has_total": True},
}


def decoder(**kind):
    embedders = {"embeddings": embedder(0.75), "per_layer_embeddings": embedder(0.25)}
    embedders = {name: Embedder(linnet.Model(content)) for name, content in embedders.items()}
    return Decoder(linnet.Model(language_model(capacity=CAPACITY, **kind)), embedders, sliding_window=WINDOW)


@pytest.fixture
def runs(monkeypatch):
    """The length and the first position of each run of a language model, which must update its cache in place."""
    seen, run = [], linnet.Model.run

    def noting(self, inputs, out):
        seen.append((inputs["input_pos"].size, inputs["input_pos"][0]))
        assert out and all(inputs[name] is array for name, array in out.items())
        return run(self, inputs, out)

    monkeypatch.setattr(linnet.Model, "run", noting)
    return seen


@pytest.mark.parametrize("name", MODELS)
def test_the_cache_holds_the_sequence_after_any_growth_or_change(name):
    model, random, tokens = decoder(**MODELS[name]), np.random.default_rng(0), []
    assert model.capacity == CAPACITY
    for length in [*random.integers(1, CAPACITY, 40), CAPACITY - 1]:
        tokens = tokens[: random.integers(len(tokens) + 1) if random.random() < 0.5 else None][:length]
        tokens += random.integers(1, 1000, length - len(tokens)).tolist()
        model.start(tokens)
        tokens.append(7)
        state = model.step(7)
        keys, sums, *windowed = state[: len(state) // CAPACITY * CAPACITY].reshape(-1, CAPACITY)[:, : len(tokens)]
        assert keys.tolist() == tokens
        assert sums.tolist() == np.cumsum(tokens).tolist()
        if name == "two masks":
            assert windowed[0].tolist() == np.convolve(tokens, np.ones(WINDOW))[: len(tokens)].tolist()
        if name == "recurrent state":
            assert state[-1] == sum(tokens)


def test_only_new_tokens_are_computed_and_in_the_cheapest_chunks(runs):
    model, tokens = decoder(prefills=(4, 16)), list(range(CAPACITY))
    model.start(tokens[:30])
    assert runs == [(16, 0), (16, 16), (1, 29)]
    model.start(tokens[:34])
    assert runs[3:] == [(4, 30), (1, 33)]
    model.start([*tokens[:36], *[9] * 14])
    assert runs[5:] == [(16, 34), (1, 49)]
    model.start(tokens)  # A chunk of 16 would pass the end.
    assert runs[7:] == [(4, 36), (4, 40), (4, 44), (1, 48), (1, 49)]


def test_open_dimensions_take_the_length_in_the_metadata(runs):
    model, tokens = Decoder(linnet.Model(language_model(is_open=True)), {}, max_tokens=300), list(range(200))
    keys, sums = model.start(tokens).reshape(2, 300)[:, :200]
    assert (keys.tolist(), sums.tolist()) == (tokens, np.cumsum(tokens).tolist())
    assert runs == [(128, 0), (128, 128), (1, 199)]


def test_of_several_caches_the_longest_is_used(runs):
    writer = ModelWriter()
    for key, length, capacity in [("decode", 1, 20), ("prefill", 16, 20), ("decode", 1, 40), ("prefill", 8, 40)]:
        add_signature(writer, f"{key}_cache_{capacity}", length, capacity)
    model = Decoder(linnet.Model(writer.finish()), {})
    assert model.start(list(range(17)))[:17].tolist() == list(range(17))
    assert (model.capacity, runs) == (40, [(8, 0), (8, 8), (1, 16)])


def test_a_recurrent_state_is_rebuilt_after_an_interrupted_run(monkeypatch):
    model, run = decoder(has_total=True), linnet.Model.run
    model.start([1, 2])

    def interrupted(self, inputs, out):
        run(self, inputs, out)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(linnet.Model, "run", interrupted)
        model.step(100)
    assert model.start([1, 2, 3])[-1] == 6


@pytest.mark.parametrize(("length", "chunk_is_in_ring"), [(1, True), (1, False), (3, False), (8, False)])
def test_the_mask_of_a_ring_shows_the_window(length, chunk_is_in_ring):
    ring = np.full(8, -1)
    width = len(ring) + (0 if chunk_is_in_ring else length)
    fill = filler("local_mask", np.zeros((1, 1, length, width), bool), length, Context({}, WINDOW, {len(ring)}))
    for start in range(0, 40, length):
        positions = np.arange(start, start + length, dtype=np.int32)
        before, ring[positions % len(ring)] = ring.copy(), positions
        keys = ring if chunk_is_in_ring else np.concatenate([before, positions])
        for position, visible in zip(positions, fill(Chunk(positions, positions)), strict=True):
            assert sorted(keys[visible]) == list(range(max(0, position - WINDOW + 1), position + 1))


def test_an_input_that_cannot_be_filled_is_refused():
    with pytest.raises(ValueError, match="cannot fill the model's input 'pixel_mask'"):
        decoder(masks={"pixel_mask": bool})
    with pytest.raises(ValueError, match="does not give the window's size"):
        Decoder(linnet.Model(language_model(masks={"local_mask": bool})), {})
    with pytest.raises(ValueError, match="no signature 'decode'"):
        Decoder(linnet.Model(embedder(1)), {})


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({"temperature": 1}, [0.1, 0.4, 0, 0.2, 0.3]),
        ({"temperature": 0.5}, [0.01, 0.16, 0, 0.04, 0.09]),
        ({"temperature": 1e-320}, [0, 1, 0, 0, 0]),
        ({"temperature": 1e300}, [1, 1, 0, 1, 1]),
        ({"top_k": 2}, [0, 0.4, 0, 0, 0.3]),
        ({"top_p": 0.8}, [0, 0.4, 0, 0.2, 0.3]),
        ({"top_k": 3, "top_p": 0.75}, [0, 0.4, 0, 0, 0.3]),
        ({"top_k": 99, "top_p": 1}, [0.1, 0.4, 0, 0.2, 0.3]),
        ({}, [0, 1, 0, 0, 0]),
    ],
)
@pytest.mark.parametrize("tokens", [[0, 1, 2, 3, 4], [3, 256, 300, 512, 999]], ids=["few", "many"])
def test_tokens_are_drawn_by_their_probabilities(settings, weights, tokens):
    logits = np.full(tokens[-1] + 1, -np.inf, np.float32)
    logits[tokens] = np.float32([np.log(0.1), np.log(0.4), -np.inf, np.log(0.2), np.log(0.3)]) + 50
    sampler = Sampler(Sampling(seed=1, **settings).over(Sampling()))
    shares = np.bincount([tokens.index(sampler.choose(logits)) for _ in range(2000)], minlength=5) / 2000
    assert (shares > 0).tolist() == [weight > 0 for weight in weights]
    np.testing.assert_allclose(shares, np.divide(weights, sum(weights)), atol=0.035)


def test_logits_that_are_no_numbers_are_an_error():
    with pytest.raises(RuntimeError, match="nan"):
        Sampler(Sampling()).choose(np.float32([1, np.nan]))


def test_a_stream_ends_at_its_first_stop_however_it_is_divided():
    random = np.random.default_rng(0)
    for _ in range(300):
        stops = Stops(["aab", "bcb", "caab", ""])
        text = "".join(random.choice(list("abc"), 12))
        edges = [0, *sorted(random.integers(13, size=5)), 12]
        expected = min((text.index(stop) for stop in ("aab", "bcb") if stop in text), default=None)
        given = "".join(stops.cut(text[begin:end] for begin, end in pairwise(edges)))
        assert (given, stops.found) == (text[:expected], expected is not None)
