"""The reader's tables are those of the installed schemas, and whatever is newer than they are is refused by name."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

import circle_file
import sampler_model
from command import linnet_command
from engines import open_linnet, open_litert, run
from layer_case import constant
from shared_data import ROOT
from test_delegate_attributes import LAYERS, MATRIX, PICTURE, simple
from tflite_file import OP_NAMES, TYPE_NAMES, ModelWriter, pack, unpack

X = np.float32([1, -2, 3, -4])


def source(path):
    return (ROOT / path).read_text()


def members(union):
    return {number: name for name, number in vars(union).items() if number and not name.startswith("_")}


@cache
def tables_of(module):
    """The fields of each table of a generated module, in order. One that was withdrawn is None."""
    text = Path(module.__file__).read_text()
    counts = re.findall(r"def (\w+)Start\(builder\):\s+builder.StartObject\((\d+)\)", text)
    tables = {table: [None] * int(count) for table, count in counts}
    for table, field, slot in re.findall(r"def (\w+?)Add([A-Z]\w*)\(builder, \w+\):\s+builder.\w+Slot\((\d+),", text):
        tables[table][int(slot)] = re.sub(r"(?<!^)(?=[A-Z])", "_", field).lower()
    return tables


def circle_fields(table):
    return tables_of(circle_file.schema(table))[table]


def assert_same_fields(table, ours, theirs):
    assert len(ours) == len(theirs), table
    assert ours == [name or withdrawn for name, withdrawn in zip(theirs, ours, strict=True)], table


def listed(macro, path):
    return re.findall(r"X\((\w+)\)", re.search(rf"#define {macro}\(X\)((?:.*\\\n)*.*)", source(path))[1])


def readers_options():
    found = re.findall(r"\[LN_(\w+)\] =\s+FIELDS\((.*?)\)", source("src/formats/tflite_options.c"), re.S)
    return {table: re.findall(r'"(\w+)"', fields) for table, fields in found}


def attributes_by_operator():
    rows = re.findall(r"^\| ([A-Z0-9_]+) \|.*\|(.*)\|$", source("docs/operators.md"), re.M)
    return {op: re.findall(r"`(\w+)`", attributes) for op, attributes in rows}


def refusal(content):
    with pytest.raises((ValueError, RuntimeError)) as caught:
        open_linnet(content).allocate_tensors()
    return str(caught.value)


def one_node(op="ADD", options="AddOptions", **fields):
    model = ModelWriter()
    x = model.input([4], np.float32)
    model.node(op, [x, x], [model.tensor([4], np.float32)], options, **fields)
    model.outputs([1])
    return model


# ---- The tables ----


def test_operators_types_and_unions_are_the_schemas():
    assert dict(enumerate(listed("LN_BUILTIN_OPS", "src/ops/codes.h"))) == OP_NAMES
    types = re.search(r"enum linnet_type \{(.*?)\}", source("include/linnet/linnet.h"), re.S)[1]
    assert {int(number): name.lower() for name, number in re.findall(r"LINNET_(\w+) = (\d+)", types)} == TYPE_NAMES
    assert dict(enumerate(listed("LN_BUILTIN_OPTIONS", "src/ops/options.h"), 1)) == members(schema.BuiltinOptions)
    assert dict(enumerate(listed("LN_BUILTIN_OPTIONS_2", "src/ops/options.h"), 1)) == members(schema.BuiltinOptions2)
    last_members = {"QuantizationDetails": 3, "SparseIndexVector": 3, "DimensionType": 1, "CustomOptionsFormat": 0}
    assert {name: max(members(getattr(schema, name)), default=0) for name in last_members} == last_members


def test_every_table_has_the_schemas_fields():
    ours = readers_options()
    for table, body in re.findall(r"enum (\w+) \{(.*?)\}", source("src/formats/tflite_schema.h"), re.S):
        *fields, count = re.findall(r"\w+", body)
        ours[table] = [field.removeprefix(count.removesuffix("FIELDS")).lower() for field in fields]
    ours["Uint16Vector"] = ours["Uint8Vector"] = ours["Int32Vector"]
    # A tensor that leads to one of these is refused, or is a variant. A group only names a file.
    never_entered = {"CustomQuantization", "ExternalBufferGroup", "VariantSubType"}
    for table, fields in tables_of(schema).items():
        if table not in never_entered:
            assert_same_fields(table, ours.get(table, []), fields)


def test_circles_tables_are_its_schemas():
    own = {254 - place: name for place, name in enumerate(listed("LN_CIRCLE_OPTIONS", "src/ops/options.h"))}
    assert members(circle_file.schema("BuiltinOptions").BuiltinOptions) == members(schema.BuiltinOptions) | own
    ours = readers_options()
    for table in own.values():
        assert_same_fields(table, ours.get(table, []), circle_fields(table))
    other_counts = {"Model": 8, "SubGraph": 7, "BlockwiseQuantization": 3, "FullyConnectedOptions": 5}
    shared = ["Buffer", "OperatorCode", "Operator", "Tensor", "QuantizationParameters", "SignatureDef"]
    for table in [*shared, *other_counts, *members(schema.BuiltinOptions).values()]:
        assert len(circle_fields(table)) == other_counts.get(table, len(tables_of(schema)[table])), table


# Where the table is not named like the operator.
OPERATOR_OF = {
    "Pool2DOptions": "MAX_POOL_2D",
    "L2NormOptions": "L2_NORMALIZATION",
    "ReducerOptions": "SUM",
    "SequenceRNNOptions": "UNIDIRECTIONAL_SEQUENCE_RNN",
    "RandomOptions": "RANDOM_UNIFORM",
}


def other_than_default(name, default):
    if default is None:
        return [] if name == "quantSpec" else "a" if name in ("name", "container", "sharedName") else [1]
    return not default if isinstance(default, bool) else default + 1


def test_each_option_of_an_operator_is_an_attribute_or_cannot_change_a_result():
    attributes = attributes_by_operator()
    by_name = {op.replace("_", "") + "OPTIONS": op for op in OP_NAMES.values()}
    checked = 0
    for table, fields in tables_of(schema).items():
        op = OPERATOR_OF.get(table) or (by_name[table.upper()] if fields and table.endswith("Options") else None)
        if op in attributes:
            assert set(attributes[op]) <= set(fields), op
            defaults = vars(getattr(schema, f"{table}T")())
            model = ModelWriter()
            model.node(op, [], [], table, **{name: other_than_default(name, value) for name, value in defaults.items()})
            model.node("NEG", [], [])
            model.subgraph()
            # Nodes without tensors are wrong, but a refused option would be reported first.
            assert re.search(r"has 0 (in|out)puts", refusal(model.finish())), op
            checked += 1
    assert checked > 60


def litert_has(op, version):
    model = ModelWriter()
    model.node(op, [], [], version=version)
    model.graph.operators = []
    try:
        return bool(open_litert(model.finish()))
    except ValueError:
        return False


def test_the_newest_version_of_each_operator_is_litert_s():
    for op in attributes_by_operator():
        newest = 2 if op == "BROADCAST_TO" else 1  # It has no version 1.
        while litert_has(op, newest + 1):
            newest += 1
        model = ModelWriter()
        model.node(op, [], [], version=newest + 1)
        assert f"version {newest + 1}, and the newest that Linnet knows is {newest}" in refusal(model.finish()), op


# ---- What is newer ----


def add_field(monkeypatch, module, table, slot):
    """Makes the generated module write one more field into each such table."""

    def start(builder):
        builder.StartObject(slot + 1)
        builder.PrependInt32Slot(slot, 1, 0)

    monkeypatch.setattr(module, f"{table}Start", start)


def sampler():
    return unpack(sampler_model.build())


@pytest.mark.parametrize(
    "table",
    [
        *("Model", "Buffer", "OperatorCode", "SubGraph", "Operator", "Tensor", "SignatureDef", "TensorMap"),
        *("QuantizationParameters", "BlockwiseQuantization", "SparsityParameters", "DimensionMetadata", "Uint8Vector"),
        *("Conv2DOptions", "HashtableOptions"),
    ],
)
def test_a_newer_field_is_refused(table, monkeypatch):
    model, slot = sampler(), len(tables_of(schema)[table])
    add_field(monkeypatch, schema, table, slot)
    assert f"field {slot} of {table}, which is newer" in refusal(pack(model))


@pytest.mark.parametrize("table", ["MaximumMinimumOptions", "StablehloShiftLeftOptions"])
def test_a_newer_field_is_refused_where_an_operator_has_no_attributes(table, monkeypatch):
    add_field(monkeypatch, schema, table, 0)
    assert f"field 0 of {table}" in refusal(one_node("MAXIMUM", table).finish())


@pytest.mark.parametrize("table", ["Model", "SubGraph", "Tensor", "Operator", "RmsNormOptions"])
def test_a_newer_field_of_circle_is_refused(table, monkeypatch):
    model = circle_file.one_node("RMS_NORM", "RmsNormOptions", [X[None, None], X], 1, [1, 1, 4])
    open_linnet(circle_file.pack(model)).allocate_tensors()
    slot = len(circle_fields(table))
    add_field(monkeypatch, circle_file.schema(table), table, slot)
    assert f"field {slot} of {table}" in refusal(circle_file.pack(model))


def test_a_newer_field_of_metadata_is_passed_over(monkeypatch):
    model = one_node()
    sampler_model.add_metadata(model, [1], [4], "labels.txt")
    add_field(monkeypatch, schema, "Metadata", 2)
    np.testing.assert_array_equal(run(open_linnet(model.finish()), [X])[0], 2 * X)


def quantization_of(model):
    return next(t.quantization for t in model.subgraphs[0].tensors if t.quantization and t.quantization.details)


def last_level_of(model):
    return next(t.sparsity for t in model.subgraphs[0].tensors if t.sparsity).dimMetadata[-1]


def first_node_of(model):
    return model.subgraphs[0].operators[0]


@pytest.mark.parametrize(
    ("find", "field", "value", "words"),
    [
        (first_node_of, "builtinOptionsType", 127, "member 127 of BuiltinOptions,"),
        (first_node_of, "builtinOptionsType", 254, "member 254 of BuiltinOptions,"),
        (first_node_of, "builtinOptions2Type", 24, "member 24 of BuiltinOptions2"),
        (first_node_of, "customOptionsFormat", 1, "value 1 of CustomOptionsFormat"),
        (quantization_of, "detailsType", 1, "CustomQuantization"),
        (quantization_of, "detailsType", 4, "member 4 of QuantizationDetails"),
        (last_level_of, "format", 2, "value 2 of DimensionType"),
        (last_level_of, "arrayIndicesType", 4, "member 4 of SparseIndexVector"),
    ],
)
def test_an_unknown_member_or_value_is_refused(find, field, value, words):
    model = sampler()
    setattr(find(model), field, value)
    assert words in refusal(pack(model))


FILTER, STRIDES = constant(np.ones((1, 1, 1, 1))), {"strideW": 1, "strideH": 1}
WITH_ENUMS = [
    *(layer for layer, _ in LAYERS),
    *(simple(op.upper(), [MATRIX, MATRIX], f"{op}Options") for op in ("Add", "Sub", "Mul", "Div", "Concatenation")),
    simple("FULLY_CONNECTED", [MATRIX, MATRIX], "FullyConnectedOptions"),
    simple("L2_NORMALIZATION", [MATRIX], "L2NormOptions"),
    simple("MIRROR_PAD", [MATRIX, constant([[1, 1], [1, 1]], "int32")], "MirrorPadOptions"),
    simple("CONV_2D", [PICTURE, FILTER], "Conv2DOptions", **STRIDES),
    simple("DEPTHWISE_CONV_2D", [PICTURE, FILTER], "DepthwiseConv2DOptions", **STRIDES),
    simple("TRANSPOSE_CONV", [constant([1, 6, 7, 1], "int32"), FILTER, PICTURE], "TransposeConvOptions", **STRIDES),
    simple("MAX_POOL_2D", [PICTURE], "Pool2DOptions", filterWidth=1, filterHeight=1, **STRIDES),
]
ENUM_OF = {
    "fusedActivationFunction": schema.ActivationFunctionType,
    "padding": schema.Padding,
    "weightsFormat": schema.FullyConnectedOptionsWeightsFormat,
    "kernelType": schema.LSTMKernelType,
    "combiner": schema.CombinerType,
    "type": schema.LSHProjectionType,
    "mode": schema.MirrorPadMode,
    "algorithm": schema.RngAlgorithm,
    "reduceFunction": schema.ReduceWindowFunction,
}


@pytest.mark.parametrize(
    ("layer", "field"),
    [
        pytest.param(layer, field, id=f"{layer.op}-{field}")
        for layer in WITH_ENUMS
        for field in vars(getattr(schema, f"{layer.options}T")())
        if field in ENUM_OF
    ],
)
def test_a_newer_value_of_an_option_is_refused(layer, field):
    open_linnet(layer.content()).allocate_tensors()
    value = max(members(ENUM_OF[field])) + 1
    message = refusal(layer.with_fields(**{field: value}).content())
    assert re.search(r"activation|padding|format|kernel type|combiner|projection|mode|algorithm|function", message)


def test_a_newer_activation_of_circle_is_refused():
    operands = [X.reshape(1, 1, 1, 4), X, X]
    model = circle_file.one_node("INSTANCE_NORM", "InstanceNormOptions", operands, 1, [], fusedActivationFunction=6)
    assert "activation 6" in refusal(circle_file.pack(model))


def test_circle_numbers_blockwise_quantization_in_its_own_way():
    model = circle_file.one_node("DEQUANTIZE", "DequantizeOptions", [X], 0, [4])
    graph, table = model.subgraphs[0], circle_file.table
    model.buffers[1].data = np.uint8([1, 2, 3, 4])
    model.buffers.append(table("Buffer", data=np.float32([1, 10]).view(np.uint8)))
    graph.tensors.append(table("Tensor", shape=[2], buffer=2))
    details = table("BlockwiseQuantization", scales=2, zeroPoints=-1, blockSize=2)
    member = circle_file.schema("QuantizationDetails").QuantizationDetails.BlockwiseQuantization
    graph.tensors[0].quantization = table("QuantizationParameters", detailsType=member, details=details)
    graph.tensors[0].type = schema.TensorType.INT8
    np.testing.assert_array_equal(run(open_linnet(circle_file.pack(model)), [])[0], [1, 2, 30, 40])


def test_the_options_of_another_operator_are_refused_unless_they_are_all_defaults():
    np.testing.assert_array_equal(run(open_linnet(one_node("MUL").finish()), [X])[0], X * X)
    assert "fused_activation_function of AddOptions" in refusal(one_node("MUL", fusedActivationFunction=1).finish())


def fully_connected(spec):
    model = ModelWriter()
    inputs = [model.input([1, 4], np.float32), model.constant(np.eye(4, dtype=np.int8), scale=1), -1]
    model.node("FULLY_CONNECTED", inputs, [model.tensor([1, 4], np.float32)], "FullyConnectedOptions", quantSpec=spec)
    return model.finish([2])


@pytest.mark.parametrize("name", ["cint2_fp32_int4_e8m0_drq", "int2_fp32_int4_e8m0_drq"])
def test_each_quant_spec_of_litert_is_refused(name):
    assert f"quant_spec '{name}'" in refusal(
        fully_connected(list(flexbuffers.Dumps({"spec": name, "act_dilation": 1})))
    )


def test_only_an_empty_quant_spec_is_none():
    open_linnet(fully_connected([])).allocate_tensors()
    assert "quant_spec without a name" in refusal(fully_connected([1, 2, 3]))


def test_a_model_with_a_refused_node_can_be_inspected(tmp_path):
    model = one_node(version=99)
    model.node("NEG", [1], [model.tensor([4], np.float32)])
    (tmp_path / "model.tflite").write_bytes(model.finish([2]))
    newer, other = json.loads(linnet_command("inspect", tmp_path / "model.tflite", "--json").stdout)["nodes"]
    assert (newer["status"], other["status"]) == ("unsupported", "supported")
    assert "version 99" in newer["reason"]


@pytest.mark.parametrize("role", ["read", "written"])
@pytest.mark.parametrize(
    ("op", "target"),
    [
        ("ethos-u", "Ethos-U"),
        ("edgetpu-custom-op", "Edge TPU"),
        ("DISPATCH_OP", "vendor's NPU"),
        ("NeutronGraph", "Neutron NPU"),
        ("vsi-npu", "VeriSilicon"),
        ("XC_conv2d_v2", "XMOS"),
    ],
)
def test_a_compiled_model_with_working_memory_is_named_for_its_target(op, target, role):
    model = ModelWriter()
    value, memory = model.input([4], np.int8), model.tensor([64], np.uint8)
    for _ in range(2):
        inputs, outputs = [value], [value := model.tensor([4], np.int8)]
        (inputs if role == "read" else outputs).append(memory)
        model.node(op, inputs, outputs)
    assert target in refusal(model.finish([value]))
