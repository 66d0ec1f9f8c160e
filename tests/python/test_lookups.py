from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from layer_case import (
    Layer,
    assert_gives,
    assert_matches,
    assert_matches_litert,
    assert_refused,
    constant,
    generators,
    quick,
    result,
    weights,
)


def lookup(ids, table, y=None):
    return Layer("EMBEDDING_LOOKUP", [constant(ids, "int32").fed(), table], [y or result()])


@pytest.mark.parametrize(
    ("dtype", "axis", "output"),
    [
        ("float32", None, "float32"),
        ("int8", None, "int8"),
        *((dtype, axis, "float32") for dtype in ("int8", "int4", "int2") for axis in (None, 0)),
        ("int4", 0, "float16"),
    ],
)
def test_embedding_lookup_matches_litert(dtype, axis, output):
    table = weights(np.random.default_rng(0), [7, 3, 4], dtype, axis=axis)
    assert_matches_litert(
        lookup([6, 0, 3, 3], table, result(output, table.scale if output == "int8" else None)), runs=2
    )


@pytest.mark.parametrize("dtype", ["int4", "int2"])
def test_blockwise_embeddings_match_litert(dtype):
    rng = np.random.default_rng(0)
    table = replace(weights(rng, [7, 64], dtype), scale=rng.random((7, 2)).astype(np.float16), block_size=32)
    assert_matches_litert(lookup([6, 0, 3], table))


def test_packed_rows_need_not_start_on_a_byte():
    table = weights(np.random.default_rng(0), [7, 5], "int4", axis=0)
    assert_matches(lookup([1, 6, 3], table), table.real()[[1, 6, 3]])


def sparse_lookup(rng, combiner=0, dense_shape=(3, 4), count=6):
    positions = np.argwhere(np.ones(dense_shape))
    positions = positions[np.sort(rng.choice(len(positions), count, replace=False))]
    inputs = [constant(x, "int32").fed() for x in (rng.integers(0, 9, count), positions, dense_shape)]
    inputs += [constant(rng.uniform(0.5, 2, count)).fed(), weights(rng, [9, 2, 3])]
    return Layer("EMBEDDING_LOOKUP_SPARSE", inputs, [result()], "EmbeddingLookupSparseOptions", {"combiner": combiner})


@pytest.mark.parametrize("combiner", range(3))
@quick
@given(generators, st.sampled_from([(9,), (3, 4), (2, 3, 2)]), st.integers(1, 9))
def test_sparse_lookup_matches_litert(combiner, rng, dense_shape, count):
    assert_matches_litert(sparse_lookup(rng, combiner, dense_shape, count))


def keyed_lookup(wanted, rows):
    inputs = [constant(wanted, "int32").fed(), constant([-90, -2, 0, 7, 1234], "int32"), rows]
    return Layer("HASHTABLE_LOOKUP", inputs, [result(rows.dtype), result("uint8")])


@pytest.mark.parametrize(
    "rows",
    [constant(np.arange(1, 11).reshape(5, 2)), constant([b"a", b"", b"ccc", b"dd", b"e"], "string")],
    ids=["float32", "string"],
)
def test_hashtable_lookup_matches_litert(rows):
    assert_matches_litert(keyed_lookup([7, 8, -90, 1234, -91, 0, 2000, -2], rows), runs=2)


def projection(rng, kind=1, item_bytes=4, bits=8, weighted=False):
    inputs = [constant(rng.random((3, bits))), constant(rng.integers(0, 256, (3, item_bytes)), "uint8").fed()]
    inputs += [constant(rng.uniform(-1, 1, 3))] * weighted
    return Layer("LSH_PROJECTION", inputs, [result("int32")], "LSHProjectionOptions", {"type": kind})


@pytest.mark.parametrize("kind", [1, 2], ids=["sparse", "dense"])
@pytest.mark.parametrize("item_bytes", [1, 3, 4, 12, 13, 28, 29, 60, 61, 124, 125, 300])
def test_projection_matches_litert_for_keys_of_every_length_class(kind, item_bytes):
    assert_matches_litert(projection(np.random.default_rng(0), kind, item_bytes, weighted=item_bytes % 2), runs=2)


def skip_gram(sentence, size=2, skip=0, shorter=False):
    fields = {"ngramSize": size, "maxSkipSize": skip, "includeAllNgrams": shorter}
    return Layer("SKIP_GRAM", [constant([sentence], "string").fed()], [result("string")], "SkipGramOptions", fields)


@quick
@given(st.integers(4, 8), st.integers(1, 4), st.integers(0, 3), st.booleans())
def test_skip_grams_match_litert(words, size, skip, shorter):
    sentence = b"".join([b"the ", b"quick  ", b"brown\t", b"fox", b" jumps\n", b"over", b" a ", b"dog"][:words])
    assert_matches_litert(skip_gram(sentence, size, skip, shorter))


@pytest.mark.parametrize("sentence", [b"", b"  ", b"alone"])
def test_too_few_words_give_no_grams(sentence):
    layer = skip_gram(sentence, shorter=True)
    assert_gives(layer.content(), [layer.feeds()], [[np.zeros(0, object)]])


def test_bad_ids_and_inconsistent_layers_are_refused():
    rng = np.random.default_rng(0)
    table = weights(rng, [7, 4])
    assert_refused(lookup([7], table), "id 7 is outside")
    assert_refused(lookup([-1], table), "id -1 is outside")
    assert_refused(lookup([0], weights(rng, [7])), "must have rank 2")
    assert_refused(lookup([0], weights(rng, [7, 4], "int8", axis=1)), "4 scales")
    sparse = sparse_lookup(rng)
    assert_refused(sparse.with_input(0, constant([9] * 6, "int32").fed()), "id 9 is outside")
    assert_refused(sparse.with_input(1, constant([[3, 0]] * 6, "int32").fed()), "position 3 is outside")
    assert_refused(sparse.with_input(3, constant([1] * 5)), "must have 6 elements")
    assert_refused(sparse.with_fields(combiner=3), "combiner 3")
    assert_refused(keyed_lookup([0], table), "must have 7 elements")
    assert_refused(projection(rng, kind=0), "neither SPARSE nor DENSE")
    assert_refused(projection(rng, bits=33), "33 bits")
    assert_refused(skip_gram(b"a b", size=0), "ngram_size is 0")
