"""Tiny language models, tokenizers and metadata, whose behaviour a test can work out by hand."""

import json
import struct
import zlib

import numpy as np
from sentencepiece import sentencepiece_model_pb2

from container_files import MAIN, litertlm
from tflite_file import ModelWriter

CONTROLS = ["<s>", "<end>", "<user>", "<bot>", "<think>"]
TEMPLATE = (
    "{% for m in messages %}{{ '<bot>' if m.role == 'assistant' else '<user>' }}{{ m.content }}<end>{% endfor %}<bot>"
)


def _add(writer, op, inputs, shape, dtype=np.float32, options=None, **fields):
    output = writer.tensor(shape, dtype)
    writer.node(op, inputs, [output], options, **fields)
    return output


def _reshape(writer, tensor, shape, dtype=np.float32):
    wanted = np.int32(shape)
    wanted[wanted.argmax()] = -1  # So that the model can be resized.
    return _add(writer, "RESHAPE", [tensor, writer.constant(wanted)], np.abs(shape), dtype)


def add_signature(
    writer, key, length, capacity, table=None, *, masks=None, axis=2, source="tokens", has_total=False, is_open=False
):
    """Its keys are the tokens. For each mask, its values are the sums of the tokens that each position could see.

    Its logits are the last token's row of the table. Without a table they are the whole cache, one state after another.
    `axis` is the cache's for positions. `has_total` adds a recurrent state: the sum of all tokens that the model has
    ever had. `is_open` leaves the lengths of the cache and of a prefill open.
    """
    if writer.graph.operators:
        writer.subgraph()
    inputs, masks = {}, {"mask": np.float32} if masks is None else masks

    def port(name, shape, dtype):
        declared = [-1 if is_open and size > 1 else size for size in shape]
        inputs[name] = writer.input(shape, dtype, name=name, shapeSignature=declared)
        return inputs[name]

    def along_positions(count):
        return [count if each == axis else 1 for each in range(4)]

    def update(name, values):
        cache, slab = port(name, along_positions(capacity), np.float32), along_positions(length)
        inputs = [cache, _reshape(writer, values, slab), corner]
        return _add(writer, "DYNAMIC_UPDATE_SLICE", inputs, along_positions(capacity))

    positions = _reshape(writer, port("input_pos", [length], np.int32), [length, 1], np.int32)
    if source == "embeddings":  # The two embedders each give a part of the token's number.
        parts = port("embeddings", [1, length, 1], np.float32), port("per_layer_embeddings", [1, length, 1], np.float32)
        tokens = _add(writer, "ADD", parts, [1, length, 1])
    else:
        tokens = _add(writer, "CAST", [port("tokens", [1, length], np.int32)], [1, length])
    starts = port("param_tensor", [1, 1, 1, 7], np.int32) if source == "param_tensor" else positions
    first = _add(
        writer, "GATHER", [_reshape(writer, starts, [-1], np.int32), writer.constant(np.int32([0]))], [1], np.int32
    )
    corner = _add(writer, "MUL", [first, writer.constant(np.int32(np.arange(4) == axis))], [4], np.int32)
    outputs = {"kv_cache_k_0": update("kv_cache_k_0", tokens)}
    keys = _reshape(writer, outputs["kv_cache_k_0"], [capacity])

    shape = [1, 1, length, capacity]
    for layer, (name, dtype) in enumerate(masks.items() or [(None, None)]):
        if name is None:
            slots = writer.constant(np.arange(capacity, dtype=np.int32).reshape(1, 1, 1, -1))
            weights = _add(writer, "CAST", [_add(writer, "LESS_EQUAL", [slots, positions], shape, bool)], shape)
        else:
            weights = _add(writer, "CAST", [port(name, shape, dtype)], shape)
            weights = weights if dtype is bool else _add(writer, "EXP", [weights], shape)
        seen = _add(writer, "MUL", [weights, keys], shape)
        sums = _add(writer, "SUM", [seen, writer.constant(np.int32([3]))], shape[:3], options="ReducerOptions")
        outputs[f"kv_cache_v_{layer}"] = update(f"kv_cache_v_{layer}", sums)
    if has_total:
        flat = _reshape(writer, tokens, [length])
        added = _add(writer, "SUM", [flat, writer.constant(np.int32([0]))], [], options="ReducerOptions")
        outputs["kv_cache_c_0"] = _add(writer, "ADD", [port("kv_cache_c_0", [1], np.float32), added], [1])

    if key.startswith("decode") and table is None:
        rows = [_reshape(writer, state, [-1]) for state in outputs.values()]
        size = capacity * (len(rows) - has_total) + has_total
        outputs["logits"] = _add(writer, "CONCATENATION", rows, [size], options="ConcatenationOptions")
    elif key.startswith("decode"):
        token = _add(writer, "CAST", [_reshape(writer, tokens, [1, 1])], [1, 1], np.int32)
        outputs["logits"] = _add(writer, "GATHER", [writer.constant(table), token], [1, 1, len(table)])
    writer.signature(key, inputs, outputs)


def language_model(table=None, *, capacity=64, prefills=(16,), **details):
    writer = ModelWriter()
    for length in prefills:
        add_signature(writer, f"prefill_{length}", length, capacity, table, **details)
    add_signature(writer, "decode", 1, capacity, table, **details)
    return writer.finish()


def embedder(share):
    """Gives a share of each token's number."""
    writer = ModelWriter()
    tokens = writer.input([1, 1], np.int32)
    table = writer.constant(np.arange(1000, dtype=np.float32)[:, None] * share)
    writer.signature(
        "embedder", {"token_ids": tokens}, {"embeddings": _add(writer, "GATHER", [table, tokens], [1, 1, 1])}
    )
    return writer.finish()


def reciting(reply, size=300):
    """A table with which the model gives the reply's tokens after <bot>, and then <end>. They must all differ."""
    table = np.zeros((size, size), np.float32)
    chain = [control("<bot>"), *reply, control("<end>")]
    table[chain[:-1], chain[1:]] = 100
    return table


# In every vocabulary here, a byte is the token of its own number, and the control tokens follow the bytes.


def control(name):
    return 256 + CONTROLS.index(name)


def tokens_of(*parts):
    """A str is the name of a control token, and bytes are text."""
    return [token for part in parts for token in ([control(part)] if isinstance(part, str) else part)]


def byte_letters():
    """GPT-2's alphabet."""
    kept = [*range(33, 127), *range(161, 173), *range(174, 256)]
    moved = [byte for byte in range(256) if byte not in kept]
    return [chr(byte if byte in kept else 256 + moved.index(byte)) for byte in range(256)]


def hf_tokenizer(**changes):
    flags = {"single_word": False, "lstrip": False, "rstrip": False}
    added = [
        {"id": control(name), "content": name, "special": name != "<think>", "normalized": name == "<think>", **flags}
        for name in CONTROLS
    ]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    vocabulary = {letter: token for token, letter in enumerate(byte_letters() + CONTROLS)}
    description = {
        "version": "1.0",
        "added_tokens": added,
        "normalizer": {"type": "NFKC"},
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
    content = json.dumps(description | changes).encode()
    return struct.pack("<Q", len(content)) + zlib.compress(content)


def sentencepiece(byte_level=False, words=()):
    """<s> is a control piece, and the others are user-defined. With `words`, it adds a space before a text."""
    model = sentencepiece_model_pb2.ModelProto()
    kind = model.SentencePiece
    model.trainer_spec.model_type, model.trainer_spec.byte_fallback = model.trainer_spec.BPE, not byte_level
    spec = model.normalizer_spec
    spec.add_dummy_prefix = spec.escape_whitespaces = bool(words)
    spec.remove_extra_whitespaces = False
    for byte, letter in enumerate(byte_letters()):
        model.pieces.add(
            piece=letter if byte_level else f"<0x{byte:02X}>", type=kind.NORMAL if byte_level else kind.BYTE
        )
    for name in CONTROLS:
        model.pieces.add(piece=name, type=kind.CONTROL if name == "<s>" else kind.USER_DEFINED)
    model.pieces.add(piece="<unk>", type=kind.UNKNOWN)
    for word in words:
        model.pieces.add(piece=word, type=kind.NORMAL)
    return model.SerializeToString()


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def proto(*fields):
    """A protocol buffer from pairs of a field's number and its value: an int, a float, a str or a message's bytes."""
    content = b""
    for number, value in fields:
        if isinstance(value, int):
            content += _varint(number << 3) + _varint(value)
        elif isinstance(value, float):
            content += _varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            data = value.encode() if isinstance(value, str) else value
            content += _varint(number << 3 | 2) + _varint(len(data)) + data
    return content


def token_union(given):
    return proto((2, given) if isinstance(given, str) else (1, proto((1, b"".join(map(_varint, given))))))


AFFIXES = proto(*((role, proto((1, prefix), (2, "<end>"))) for role, prefix in [(1, "<user>"), (2, "<bot>"), (3, "!")]))


def chat_file(model, *fields, template=None, stops=("<end>\n",), tokenizer=None, parts=()):
    """A .litertlm file. `fields` are more of its metadata. Without a Jinja template it has affixes like TEMPLATE."""
    metadata = proto(
        (1, token_union("<s>")),
        *((2, token_union(stop)) for stop in stops),
        (3, AFFIXES) if template is None else (7, template),
        *fields,
    )
    kind, vocabulary = tokenizer or ("hf_tokenizer", hf_tokenizer())
    return litertlm([("llm_metadata", "", metadata), (kind, "", vocabulary), ("model", MAIN, model), *parts], 64)
