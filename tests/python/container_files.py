"""Writes .litertlm and .task files, and models whose weights lie outside their FlatBuffer."""

import io
import struct
import zipfile
from unittest import mock

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from tflite_file import is_constant, pack, unpack

SECTION_TYPES = {
    "data": 1,
    "model": 3,
    "sentencepiece": 4,
    "llm_metadata": 5,
    "hf_tokenizer": 6,
    "weights": 7,
    "executor_metadata": 9,
}
MAIN, EMBEDDER = "tf_lite_prefill_decode", "tf_lite_embedder"
_STRING_VALUE = 9


def _table(builder, *fields):
    """Each field is a type that the builder knows and a value, or None if it is absent."""
    builder.StartObject(len(fields))
    for number, field in enumerate(fields):
        if field is not None:
            getattr(builder, f"Prepend{field[0]}Slot")(number, field[1], None)
    return "UOffsetTRelative", builder.EndObject()


def _vector(builder, tables):
    builder.StartVector(4, len(tables), 4)
    for _, offset in reversed(tables):
        builder.PrependUOffsetTRelative(offset)
    return "UOffsetTRelative", builder.EndVector()


def _pair(builder, key, value):
    key, value = (("UOffsetTRelative", builder.CreateString(text)) for text in (key, value))
    return _table(builder, key, ("Uint8", _STRING_VALUE), _table(builder, value))


def litertlm_header(sections, version=1):
    """The start of a .litertlm file. A section is its kind, its name, its first byte and its end."""
    builder, tables = flatbuffers.Builder(), []
    for kind, name, begin, end in sections:
        pairs = [_pair(builder, "backend_constraint", "cpu"), *([_pair(builder, "model_type", name)] if name else [])]
        place = ("Uint64", begin), ("Uint64", end)
        tables.append(_table(builder, _vector(builder, pairs), *place, ("Uint8", SECTION_TYPES[kind])))
    builder.Finish(_table(builder, None, _table(builder, _vector(builder, tables)))[1])
    header = bytes(builder.Output())
    return struct.pack("<8s4IQ", b"LITERTLM", version, 7, 0, 0, 32 + len(header)) + header


def litertlm(parts, alignment=16384, version=1):
    """A part is its kind, its name and its bytes."""
    end, sections = len(litertlm_header([(kind, name, 0, 0) for kind, name, _ in parts])), []
    for kind, name, data in parts:
        begin = -(-end // alignment) * alignment
        sections.append((kind, name, begin, end := begin + len(data)))
    content = litertlm_header(sections, version)
    for (_, _, begin, _), (_, _, data) in zip(sections, parts, strict=True):
        content = content.ljust(begin, b"\0") + data
    return content


def task(entries, padding=0, compression=zipfile.ZIP_STORED, zip64=False):
    """A bundle of the entries, which map names to bytes. As in MediaPipe's, offsets include the padding."""
    file = io.BytesIO()
    file.write(bytes(padding))
    limit = mock.patch.object(zipfile, "ZIP64_LIMIT", 100 if zip64 else zipfile.ZIP64_LIMIT)
    with limit, zipfile.ZipFile(file, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return file.getvalue()


def split_off_weights(content, **fields):
    """Makes external buffers of a model's constants. Gives the model and its weights. `fields` change each buffer."""
    model, weights, ids = unpack(content), b"", {}
    model.externalBufferGroups = [schema.ExternalBufferGroupT(), schema.ExternalBufferGroupT("tflite_weights")]
    model.externalBuffers = []
    for tensor in (tensor for graph in model.subgraphs for tensor in graph.tensors if is_constant(model, tensor)):
        if tensor.buffer not in ids:
            data = bytes(model.buffers[tensor.buffer].data)
            ids[tensor.buffer] = 2**32 - tensor.buffer
            usual = {"id": ids[tensor.buffer], "group": 1, "offset": len(weights), "length": len(data)}
            model.externalBuffers.append(schema.ExternalBufferT(**{**usual, "packing": "unpacked", **fields}))
            weights += data + bytes(-len(data) % 64)
        tensor.externalBuffer, tensor.buffer = ids[tensor.buffer], 0
    for index in ids:
        model.buffers[index].data = None
    return pack(model), weights
