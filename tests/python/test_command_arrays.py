"""Arrays and numbers as text, as inputs of the command."""

import io
import json

import numpy as np
import pytest

import small_models
from command import assert_same, error_of, linnet_command, report_of
from small_models import passthrough

TABLE = np.float32([[1.5, -2.25, 3], [1234.5, 0.001, 6e20]])
ROWS = [["1.5", "-2.25", "3"], ["1234.5", "0.001", "6E+20"]]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", "c8", "c16"])
def test_npy_and_raw_files_round_trip(dtype, save, output_of):
    array = (np.arange(24) - 3).reshape(2, 3, 4).astype(dtype)
    model = passthrough(array.shape, array.dtype)
    foreign = np.asfortranarray(array).astype(array.dtype.newbyteorder(">"))
    for path in (save("plain.npy", array), save("foreign.npy", foreign), save("bytes.raw", array.tobytes())):
        assert_same(output_of(model, path), array)


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_npy_versions(version, tmp_path, output_of):
    with open(tmp_path / "x.npy", "wb") as stream:
        np.lib.format.write_array(stream, np.int32([5]), version)
    assert_same(output_of(passthrough([1], np.int32), tmp_path / "x.npy"), np.int32([5]))


@pytest.mark.parametrize("array", [np.float32(2), np.zeros((0, 2), np.float32)])
def test_scalars_and_empty_arrays(array, save, output_of):
    assert_same(output_of(passthrough(array.shape, np.float32), save("x.npy", array)), array)


def test_strings(save, output_of):
    words = ["", "café", "\N{BIRD}€"]
    encoded = np.array([word.encode() for word in words])
    for array in (np.array(words), encoded):
        assert_same(output_of(passthrough([3], "string"), save("x.npy", array)), encoded)
    assert output_of(passthrough([1], "string"), save("x.txt", b"some text")).tolist() == [b"some text"]


def test_an_array_may_lack_the_batch_or_fill_a_dynamic_dimension(save, output_of):
    model = small_models.double_then_add_one()
    assert output_of(model, save("x.npy", np.float32([1, 2, 3]))).tolist() == [[3, 5, 7]]
    assert output_of(model, save("x.npy", np.ones((2, 3), np.float32))).tolist() == [[3, 3, 3]] * 2
    assert output_of(passthrough([2], np.int8), save("x.npy", np.int8([[1, 2, 3]])), "--resize").tolist() == [[1, 2, 3]]


def written(writer, *arrays, **keywords):
    stream = io.BytesIO()
    writer(stream, *arrays, **keywords)
    return stream.getvalue()


def text(separator, line_end="\n", quote=""):
    return "".join(separator.join(quote + cell + quote for cell in row) + line_end for row in ROWS)


FORMS = {
    "plain.npy": written(np.save, TABLE),
    "big-endian.npy": written(np.save, TABLE.astype(">f4")),
    "fortran.npy": written(np.save, np.asfortranarray(TABLE)),
    "float64.npy": written(np.save, TABLE.astype(np.float64)),
    "flat.npy": written(np.save, TABLE.ravel()),
    "unnamed.npz": written(np.savez, TABLE),
    "compressed.npz": written(np.savez_compressed, anything=np.asfortranarray(TABLE.astype(">f4"))),
    "bytes.bin": TABLE.tobytes(),
    "savetxt.txt": written(np.savetxt, TABLE, header="a b c"),
    "column.txt": text("\n").encode(),
    "spaces": text("  ", " \n").encode(),
    "colons.txt": text(":").encode(),
    "one-line.csv": text(", ", ",").encode(),
    "list.json": str([[float(cell) for cell in row] for row in ROWS]).encode(),
    "excel.csv": text(",", "\r\n").encode(),
    "excel-utf8.csv": text(",", "\r\n").encode("utf-8-sig"),
    "excel-unicode.txt": text("\t", "\r\n").encode("utf-16"),
    "excel-mac.csv": text(",", "\r").encode(),
    "excel-semicolons.csv": ("sep=;\r\n" + text(";", ";;\r\n") + ";;;;\r\n").encode(),
    "quoted.csv": text(",", quote='"').encode(),
    "headings.csv": ("Größen, run 7,,\n\na,b,c\n" + text(",")).encode("cp1252"),
    "notepad-big-endian.txt": ("\ufeff" + text(" ", "\r\n")).encode("utf-16-be"),
    "doubled-returns.csv": text(",", "\r\r\n").encode(),
    "typeset.txt": text("\N{NO-BREAK SPACE}").replace("-", "\N{MINUS SIGN}").encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_one_tensor_in_every_form_gives_the_same_bytes(name, save, output_of):
    assert output_of(passthrough(TABLE.shape, np.float32), save(name, FORMS[name])).tobytes() == TABLE.tobytes()


@pytest.mark.parametrize("content", [text(";"), text("\t"), text(" "), text("\n"), text(",", quote='"')])
def test_a_decimal_comma_is_named_and_can_be_declared(content, save, output_of):
    model, path = passthrough(TABLE.shape, np.float32), save("x.csv", content.replace(".", ",").encode())
    message = error_of("run", save("m.tflite", model), path)
    assert "line 1" in message and "decimal comma" in message and "'1,5'" in message
    assert_same(output_of(model, path, "--decimal-comma"), TABLE)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("1,2,3\n4,,6\n", "line 2: there is an empty cell"),
        (",2,3\n4,5,6\n", "line 1 has only 2"),
        ("N/A,2,3\n4,5,6\n", "line 1: 'N/A' is not a number"),
        ("1,2,3\n4,5,#DIV/0!\n", "line 2: '#DIV/0!' is not a number"),
        ('1,2,3\n4,5,"1,234.5"\n', "mark for thousands"),
        (",0,1,2\n0,1,2,3\n1,4,5,6\n", "indices"),
        ("1 2 3 4 5 6.5", "element 5 is 6.5"),
        ("1 2 3 4 5 128", "element 5 is 128"),
        ("", "no numbers"),
    ],
)
def test_text_that_could_be_misread_is_refused(content, complaint, save):
    assert complaint in error_of("run", save("m.tflite", passthrough([2, 3], np.int8)), save("x.csv", content.encode()))


def test_large_integers_in_text_keep_every_digit(save, output_of):
    numbers = np.int64([2**63 - 1, -(2**53) - 1])
    assert_same(output_of(passthrough([2], np.int64), save("x.txt", written(np.savetxt, numbers, fmt="%d"))), numbers)


def test_numbers_are_stored_values_unless_they_are_to_be_quantized(save, output_of):
    model, path = passthrough([3], np.int8, scale=0.5, zero_point=1), save("x.txt", b"-2 0 3")
    assert output_of(model, path).tolist() == [-2, 0, 3]
    assert output_of(model, path, "--quantize").tolist() == [-3, 1, 7]
    assert_same(output_of(model, path, "--quantize", "--dequantize"), np.float32([-2, 0, 3]))
    assert "--quantize" in error_of("run", save("m.tflite", model), save("real.txt", b"0.5 0 1"))


def test_an_npz_fills_inputs_by_name_or_in_order(save, output_of):
    model, a, b = small_models.subtract_or_negate(), np.float32([5, 7]), np.float32([1, 2])
    for content in (written(np.savez, b=b, a=a), written(np.savez, a, b)):
        assert output_of(model, save("x.npz", content)).tolist() == [4, 5]
    path = save("m.tflite", model)
    assert "'extra'" in linnet_command("run", path, save("x.npz", written(np.savez, a=a, b=b, extra=a))).stderr
    assert "'c', 'd'" in error_of("run", path, save("x.npz", written(np.savez, c=a, d=b)))
    content = written(np.savez, a=a, b=b)
    assert "damaged" in error_of("run", path, save("x.npz", content[:-30]))
    assert "damaged" in error_of("run", path, save("x.npz", content.replace(a.tobytes(), b.tobytes())))


def test_inputs_go_by_number_and_two_archives_are_a_batch(save):
    path, a, b = save("m.tflite", small_models.subtract_or_negate()), np.float32([5, 7]), np.float32([1, 2])
    files = [f"{number}={save(f'{number}.npy', written(np.save, array))}" for number, array in ((1, b), (0, a))]
    assert report_of("run", path, *files)["outputs"][0]["first"] == [4, 5]
    archives = save("x.npz", written(np.savez, a=a, b=b)), save("y.npz", written(np.savez, a=b, b=a))
    assert [each["outputs"][0]["first"] for each in report_of("run", path, *archives)["results"]] == [[4, 5], [-4, -5]]


def numbers_in(*shape):
    return np.arange(1, np.prod(shape) + 1).reshape(shape)


def csv_of(*shape):
    return written(np.savetxt, numbers_in(*shape), fmt="%d", delimiter=",")


def json_of(*shape, **layout):
    return json.dumps(numbers_in(*shape).tolist(), **layout).encode()


@pytest.mark.parametrize(
    ("declared", "content", "complaint"),
    [
        ([3, 4], csv_of(4, 3), "shape [4, 3]"),
        ([1, 3, 4, 1], csv_of(2, 6), "shape [2, 6]"),
        ([-1, 4], csv_of(4, 3), "shape [4, 3]"),
        ([1, -1], csv_of(4, 3), "shape [4, 3]"),
        ([3, 4], b"1,2,3,4\n5,6,7\n8,9,10,11,12\n", "line 2 has only 3"),
        ([-1, 4], b"1,2,3,4\n5,6\n7,8\n", "line 2 has only 2"),
        ([3, 4], json_of(4, 3), "shape [4, 3]"),
        ([3, 4], json_of(4, 3, indent=2), "shape [4, 3]"),
        ([2, 3, 4], json_of(3, 2, 4), "shape [3, 2, 4]"),
        ([3, 4], b"[[1,2,3,4],[5,6,7],[8,9,10,11,12]]", "has only 3"),
        ([-1, 3], b"0,1,2\n0.5,1.5,2.5\n", "may be a heading"),
        ([-1, 4], json_of(3, 4)[:-18], "not closed"),
    ],
)
def test_a_table_of_another_shape_is_refused(declared, content, complaint, save):
    model = passthrough(np.abs(declared), np.float32, shapeSignature=declared)
    assert complaint in error_of("run", save("m.tflite", model), save("x.txt", content))


@pytest.mark.parametrize(
    ("declared", "content", "shape"),
    [
        ([1, 3, 4, 1], csv_of(3, 4), [1, 3, 4, 1]),
        ([2, 3, 4], csv_of(6, 4), [2, 3, 4]),
        ([2, 3, 4], csv_of(2, 12), [2, 3, 4]),
        ([-1, -1], csv_of(3, 4), [3, 4]),
        ([1, -1, -1, 2], json_of(3, 4, 2, indent=1), [1, 3, 4, 2]),
        ([2, 40], str(numbers_in(2, 40)).encode(), [2, 40]),
        ([1, 5], b"1 2 3\n4 5", [1, 5]),
    ],
)
def test_rows_follow_the_inputs_axes(declared, content, shape, save, output_of):
    model = passthrough(np.abs(declared), np.int64, shapeSignature=declared)
    assert_same(output_of(model, save("x.txt", content)), numbers_in(*shape))


def test_binary_files_of_another_shape_are_refused(save):
    model, turned = save("m.tflite", passthrough([3, 4], np.int64)), numbers_in(4, 3)
    for path in (save("x.npy", turned), save("x.npz", written(np.savez, turned)), save("x.raw", turned[1:].tobytes())):
        assert "takes int64 [3, 4]" in error_of("run", model, path)


def test_text_of_just_the_tensors_size_is_still_text(save, output_of):
    assert output_of(passthrough([2], np.float32), save("x", b"1.5 2.5\n")).tolist() == [1.5, 2.5]
