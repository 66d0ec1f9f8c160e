"""The linnet command, on models and files made here."""

import numpy as np
import pytest
from PIL import Image

import small_models
from command import SHAPES, error_of, linnet_command, report_of
from small_models import passthrough

DEMO_MODEL = SHAPES / "shapes.tflite"
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


@pytest.fixture
def save(tmp_path):
    """Writes bytes, an array or a picture to a file, and gives its path."""

    def write(name, content):
        path = tmp_path / name
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif isinstance(content, Image.Image):
            content.save(path)
        else:
            np.save(path, content)
        return path

    return write


@pytest.fixture
def output_of(save, tmp_path):
    def run(model, *words):
        linnet_command("run", save("model.tflite", model), *words, "--output-dir", tmp_path / "new/folder")
        return np.load(tmp_path / "new/folder/out0.npy")

    return run


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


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


@pytest.mark.parametrize("ending", ["png", "bmp", "ppm"])
def test_pictures_keep_their_pixels(ending, save, output_of):
    path = save(f"picture.{ending}", Image.fromarray(PIXELS))
    assert_same(output_of(passthrough([1, 6, 8, 3], np.uint8, scale=0.3, zero_point=9), path), PIXELS[None])


def test_pictures_fit_the_inputs_layout_and_channels(save, output_of):
    colour, grey = save("colour.png", Image.fromarray(PIXELS)), save("grey.png", Image.fromarray(PIXELS[..., 0]))
    with_alpha = save("alpha.png", Image.fromarray(np.dstack([PIXELS, PIXELS[..., 0]])))
    assert_same(output_of(passthrough([1, 3, 6, 8], np.uint8), colour)[0], PIXELS.transpose(2, 0, 1))
    assert_same(output_of(passthrough([6, 8, 3], np.uint8), with_alpha), PIXELS)
    assert_same(output_of(passthrough([6, 8, 3], np.uint8), grey), PIXELS[..., [0, 0, 0]])
    assert_same(output_of(passthrough([1, 6, 8], np.uint8), grey)[0], PIXELS[..., 0])
    assert_same(output_of(passthrough([1, 1, 1, 3], np.uint8, shapeSignature=[1, -1, -1, 3]), colour)[0], PIXELS)
    luminance = output_of(passthrough([1, 6, 8, 1], np.uint8), colour)[0, ..., 0]
    np.testing.assert_allclose(luminance, PIXELS @ [0.299, 0.587, 0.114], atol=2)


def test_pictures_are_normalized_and_quantized(save, output_of):
    path, shape = save("picture.png", Image.fromarray(PIXELS)), PIXELS.shape
    flags, real = ["--mean", "100,110,120", "--std", "50"], (PIXELS - [100, 110, 120]) / 50
    np.testing.assert_allclose(output_of(passthrough(shape, np.float32), path, *flags), real, atol=1e-6)
    quantized = passthrough(shape, np.int8, scale=0.0171, zero_point=-5)
    np.testing.assert_allclose(output_of(quantized, path, *flags), np.clip(real / 0.0171 - 5, -128, 127), atol=0.501)
    assert_same(output_of(quantized, path), (PIXELS.astype(int) - 128).astype(np.int8))


@pytest.mark.parametrize("size", [(9, 7), (35, 27), (70, 90)])
def test_resizing_is_antialiased_bilinear(size, save, output_of):
    picture = Image.fromarray(np.random.default_rng(1).integers(0, 256, (40, 50, 3), np.uint8))
    actual = output_of(passthrough([*size[::-1], 3], np.uint8), save("noise.png", picture)).astype(int)
    # Pillow weighs the border otherwise.
    assert abs(actual - np.asarray(picture.resize(size, Image.Resampling.BILINEAR)))[1:-1, 1:-1].max() <= 1


def test_a_jpeg_is_known_by_its_content(save, output_of):
    photo = save("photo", save("photo.jpg", Image.new("RGB", (40, 30), (200, 100, 50))).read_bytes())
    assert abs(output_of(passthrough([4, 4, 3], np.uint8), photo).astype(int) - [200, 100, 50]).max() <= 2


@pytest.mark.parametrize(
    ("text", "best"),
    [
        (b"ant\nbee\ncat\n", "bee"),
        (b"\xef\xbb\xbf0  ant\r\n1  bumble bee\r\n2  cat\r\n\r\n", "bumble bee"),
        (b"1:bee\n2:cat", "bee"),
        (b"1 euro\n2 euro\n5 euro\n", "2 euro"),
        (b"background\nant\nbee\ncat\n", "bee"),
        (b"ant\n\ncat\n", None),
        (b"ant\nb\xffe\ncat\n", "b\ufffde"),
    ],
)
def test_label_files(text, best, save):
    model, scores = save("m.tflite", passthrough([1, 3], np.int8, scale=0.5, zero_point=1)), np.int8([[3, 9, -1]])
    (output,) = report_of("run", model, save("x.npy", scores), "--labels", save("labels.txt", text))["outputs"]
    assert output["top"][0] == {"index": 1, "label": best, "score": 4}
    assert [entry["index"] for entry in output["top"]] == [1, 0, 2]


def test_the_summary_of_values_that_are_not_finite(save):
    array = np.float16([[1, np.nan], [-np.inf, -2.5]])
    (output,) = report_of("run", save("m.tflite", passthrough([2, 2], np.float16)), save("x.npy", array))["outputs"]
    assert output["first"] == [1, None, None, -2.5]
    assert [output[key] for key in ("min", "max", "mean", "non_finite")] == [-2.5, 1, -0.75, 2]


def test_names_cannot_drive_the_terminal(save):
    model = save("m.tflite", passthrough([2], np.float32, name="\x1b[2J\x9b\n"))
    result = linnet_command("run", model, "--labels", save("labels.txt", b"\x1b]0;title\x07\nb"))
    for text in (result.stdout, result.stderr):
        assert "\\x1b[2J" in text
        assert not set(text) & set("\x1b\x9b\x07")


def test_without_an_input_it_uses_zeros_and_says_so(save):
    result = linnet_command("run", save("m.tflite", small_models.double_then_add_one()))
    assert "zeros" in result.stderr
    assert result.stdout.count("1.0000") == 3


def test_signatures_and_named_inputs(save, output_of):
    model = small_models.subtract_or_negate()
    a, b = save("a.npy", np.float32([5, 7])), save("x=b.npy", np.float32([1, 2]))
    for words in ([a, b], [f"b={b}", f"a={a}"], [b, f"subtract_a:0={a}"], [f"b={b}", a, "--signature", "subtract"]):
        assert output_of(model, *words).tolist() == [4, 5]
    assert output_of(model, "--signature=negate", f"x={save('x.npy', np.int32([1, -2]))}").tolist() == [-1, 2]
    path = save("m.tflite", model)
    assert "'subtract', 'negate'" in error_of("run", path, "--signature", "add")
    assert "'a', 'b'" in error_of("run", path, f"c={a}")


@pytest.mark.parametrize("subcommand", ["run", "bench"])
def test_bad_models_give_one_error(subcommand, save, tmp_path):
    content = DEMO_MODEL.read_bytes()
    for path in (
        tmp_path / "missing.tflite",
        tmp_path,
        save("empty.tflite", b""),
        save("cut.tflite", content[: len(content) // 2]),
        SHAPES / "star.png",
    ):
        assert str(path) in error_of(subcommand, path)
    message = error_of(subcommand, save("m.tflite", small_models.with_unknown_operators()))
    assert "FirstMystery" in message and "SecondMystery" in message


def test_bad_inputs_give_one_error(save, tmp_path):
    good = save("good.npy", np.zeros((1, 32, 32, 3), np.float32))
    content, picture = good.read_bytes(), Image.fromarray(np.tile(PIXELS, (9, 9, 1)))
    halves = [save(f"whole.{ending}", picture).read_bytes() for ending in ("png", "bmp", "jpg", "ppm")]
    for words, complaint in [
        ([tmp_path / "missing.png"], "cannot open"),
        ([save("short.raw", bytes(10))], "is 10 bytes"),
        ([save("empty.png", b"")], "as a picture"),
        ([save("type.npy", np.zeros((1, 32, 32, 3), complex))], "is complex128 [1, 32, 32, 3], but input 0 'picture'"),
        ([save("shape.npy", np.zeros((1, 3, 32, 32), np.float32))], "takes float32 [1, 32, 32, 3]"),
        ([save("objects.npy", np.array([None]))], "no tensor takes"),
        ([save("cut.npy", content[:-1])], "shorter"),
        ([save("stub.npy", content[:20])], "header"),
        ([save("negative.npy", content.replace(b"(1, 32", b"(-1,32"))], "bad size"),
        ([good, "--labels", save("none.txt", b"\n")], "no labels"),
        ([good, "--output-dir", good / "below"], "cannot make"),
        ([SHAPES / "star.png", "--mean", "1,2"], "one value or 3"),
        *(([save(f"half{i}.png", data[: len(data) // 2])], "as a picture") for i, data in enumerate(halves)),
    ]:
        assert complaint in error_of("run", DEMO_MODEL, *words)
    assert "is a picture" in error_of("run", save("m.tflite", passthrough([1, 40], np.float32)), SHAPES / "star.png")


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        assert "cannot write" in linnet_command("--version", status=1, stdout=full).stderr


@pytest.mark.parametrize(
    "flags",
    [
        "--nonsense",
        "-x",
        "--profile",
        "--labels",
        "--threads=many",
        "--backends=abacus",
        "--std=0",
        "--mean=1x",
        "--option=a",
        "--option=a=1",
    ],
)
def test_bad_flags_give_status_2(flags):
    result = linnet_command("run", DEMO_MODEL, flags, status=2)
    assert result.stderr.startswith("linnet: error: ")
    assert not result.stdout


@pytest.mark.parametrize("words", [[], ["fly"], ["run"], ["bench", DEMO_MODEL, "--runs", "0"]])
def test_bad_usage_gives_status_2(words):
    assert linnet_command(*words, status=2).stderr


def test_help_lists_the_librarys_options():
    assert "bench" in linnet_command("--help").stdout
    assert "memory_limit (size" in linnet_command("run", "--help").stdout


def test_bench():
    report = report_of("bench", DEMO_MODEL, "--runs", 7, "--threads", 2, "--option", "isa=portable", "--profile")
    assert (report["runs"], report["threads"], report["isa"]) == (7, 2, "portable")
    assert 0 < report["load_ms"] < report["first_result_ms"]
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert report["peak_memory_bytes"] > DEMO_MODEL.stat().st_size
    ops = {node: op for step in report["steps"] for node, op in zip(step["nodes"], step["ops"], strict=True)}
    assert ops == dict(enumerate(["CONV_2D"] * 3 + ["FULLY_CONNECTED", "SOFTMAX"]))
    work = 16 * 16 * 16 * 27 + 8 * 8 * 32 * 144 + 4 * 4 * 32 * 288 + 512 * 5
    for table in (report["steps"], report["kernels"]):
        assert sum(row["multiply_adds"] for row in table) == work
    assert report["steps"][0]["share_of_peak"] > 0

    text = linnet_command("bench", DEMO_MODEL, "--runs", 1, "--profile").stdout
    for words in ("load time", "first result", "median", "p90", "peak memory", "3 FULLY_CONNECTED"):
        assert words in text
