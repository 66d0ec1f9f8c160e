"""Sound as an input of the command."""

import os
import struct
import threading

import numpy as np
import pytest
import soundfile
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import linnet
from command import assert_same, error_of, linnet_command, report_of
from shared_data import shared
from small_models import passthrough
from tflite_file import ModelWriter

SAMPLES = np.random.default_rng(0).integers(-128, 128, 100).astype(np.float32) / 128


@pytest.fixture
def record(tmp_path):
    def write(name, samples, rate=16000, **settings):
        soundfile.write(tmp_path / name, samples, rate, **settings)
        return tmp_path / name

    return write


def windows_of(samples, length, hop, count):
    padded = np.pad(samples, (0, length + hop))
    return np.stack([padded[i * hop :][:length] for i in range(count)])


@pytest.mark.parametrize(
    "form",
    [
        *(f"WAV {kind}" for kind in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        *("WAVEX PCM_24", "RF64 PCM_16", "FLAC PCM_S8", "FLAC PCM_16", "FLAC PCM_24"),
    ],
)
def test_every_sample_format_gives_the_same_values(form, record, output_of):
    container, subtype = form.split()
    exact = SAMPLES if subtype in ("FLOAT", "DOUBLE") else np.int16(SAMPLES * 32768)
    path = record("no-ending", exact, format=container, subtype=subtype)
    assert_same(output_of(passthrough([100], np.float32), path), SAMPLES[None])


@pytest.mark.parametrize("name", ["x.wav", "x.flac"])
def test_sound_through_a_pipe(name, record, save):
    reader, writer = os.pipe()
    with open(writer, "wb") as stream:
        stream.write(record(name, np.int16(SAMPLES * 32768)).read_bytes())
    with open(reader, "rb") as stream:
        report = report_of("run", save("m.tflite", passthrough([100], np.float32)), "/dev/stdin", "--all", stdin=stream)
    assert report["windows"][0]["outputs"][0]["values"] == SAMPLES.tolist()


def test_channels_are_mixed_down(record, output_of):
    path = record("x.wav", np.stack([SAMPLES, SAMPLES[::-1]], axis=1), subtype="FLOAT")
    assert_same(output_of(passthrough([100], np.float32), path)[0], (SAMPLES + SAMPLES[::-1]) / 2)


def test_resampling_keeps_a_tone_and_drops_what_would_alias(record, output_of):
    def tone(hertz, rate):
        return np.sin(2 * np.pi * hertz * np.arange(rate // 10) / rate) / 3

    path = record("x.flac", tone(440, 44100) + tone(15000, 44100), 44100)
    (resampled,) = output_of(passthrough([1600], np.float32), path, "--rate", 16000)
    np.testing.assert_allclose(resampled[100:-100], tone(440, 16000)[100:-100], atol=2e-3)


def test_the_models_rate_comes_from_its_metadata(record):
    speech, rate = soundfile.read(shared("inputs/yes_16khz.wav"))
    path = record("x.flac", np.repeat(speech, 3)[:, None] * [1, 1], 3 * rate)
    report = report_of("run", shared("models/yamnet_int8.tflite"), path)
    assert "2 channels mixed down, resampled from 48000 to 16000 Hz" in report["inputs"][0]["conversion"]
    assert report["windows"][0]["outputs"][0]["top"][0]["label"] == "Speech"


@pytest.mark.parametrize(
    ("flags", "hop", "count"),
    [
        ([], 40, 3),
        (["--hop", 20], 20, 4),
        (["--hop", "1ms"], 16, 5),
        (["--hop", 45], 45, 3),
        (["--hop", "1s"], 16000, 1),
    ],
)
def test_windows_cover_the_sound(flags, hop, count, record, output_of):
    path = record("x.wav", SAMPLES, subtype="FLOAT")
    assert_same(output_of(passthrough([1, 40], np.float32), path, *flags)[:, 0], windows_of(SAMPLES, 40, hop, count))


def test_each_window_has_a_result_with_its_times(record, save):
    words = "run", save("m.tflite", passthrough([40], np.float32)), record("x.wav", SAMPLES, 100, subtype="FLOAT")
    windows = report_of(*words, "--all")["windows"]
    assert [(w["start_s"], w["end_s"], w["padding"]) for w in windows] == [(0, 0.4, 0), (0.4, 0.8, 0), (0.8, 1, 20)]
    assert windows[1]["outputs"][0]["values"] == SAMPLES[40:80].tolist()
    assert "window 2: 0.800 s to 1.000 s, padded" in linnet_command(*words).stdout


def test_integer_inputs_and_open_lengths(record, output_of):
    path = record("x.wav", SAMPLES, subtype="FLOAT")
    assert_same(output_of(passthrough([100], np.int16), path)[0], np.int16(SAMPLES * 32768))
    assert_same(output_of(passthrough([100], np.int8, scale=1 / 128), path)[0], np.int8(SAMPLES * 128))
    open_length = passthrough([1, 1], np.float32, shapeSignature=[1, -1])
    assert_same(output_of(open_length, path), SAMPLES[None, None])
    assert_same(output_of(open_length, path, "--window", 50), SAMPLES.reshape(2, 1, 50))


def test_an_output_can_be_fed_back(record, output_of):
    model = ModelWriter()
    state, sound = (model.input([10], np.float32, name=name) for name in ("state", "sound"))
    model.node("ADD", [state, sound], [total := model.tensor([10], np.float32, name="total")], "AddOptions")
    content, path = model.finish([total]), record("x.wav", SAMPLES, subtype="FLOAT")
    for link in ("total=state", "0=0"):
        assert_same(output_of(content, path, "--feedback", link), SAMPLES.reshape(10, 10).cumsum(axis=0))


def test_a_state_that_grows_starts_afresh_for_each_file(record, save):
    model = ModelWriter()
    sound, state = model.input([50], np.float32), model.input([1], np.float32, shapeSignature=[-1])
    model.node("CONCATENATION", [state, sound], [heard := model.tensor([51], np.float32)], "ConcatenationOptions")
    paths = [record(name, SAMPLES) for name in ("a.wav", "b.wav")]
    report = report_of("run", save("m.tflite", model.finish([heard])), *paths, "--feedback", "0=1")
    lengths = [[window["outputs"][0]["count"] for window in result["windows"]] for result in report["results"]]
    assert lengths == [[51, 101]] * 2


def test_sound_that_cannot_be_used_is_refused_by_name(record, save):
    model, path = save("m.tflite", passthrough([40], np.float32)), record("x.flac", np.tile(SAMPLES, 200))
    assert "no spectra" in error_of("run", save("spectra.tflite", passthrough([1, 49, 10], np.float32)), path)
    assert "features" in error_of("run", shared("models/micro_speech_int8.tflite"), path)
    assert "resampling from 16000 Hz to 10 Hz is not possible" in error_of("run", model, path, "--rate", 10)
    assert "no sound" in error_of("run", model, record("empty.wav", np.zeros(0)))
    assert "as sound" in error_of("run", model, save("text.wav", b"not a sound at all"))
    assert "as sound" in error_of("run", model, save("cut.flac", path.read_bytes()[:-3000]), "--json")


@pytest.mark.parametrize("form", ["WAV", "WAVEX", "RF64", "AIFF", "OGG", "MP3", "FLAC"])
def test_a_sound_that_is_cut_off_is_refused(form, record, save):
    model = save("m.tflite", passthrough([16000], np.float32))
    whole = record("whole.wav", np.random.default_rng(1).uniform(-0.5, 0.5, 48000), format=form)
    assert len(report_of("run", model, whole)["windows"]) == 3
    content = whole.read_bytes()
    for size in (len(content) * 3 // 4, len(content) - 2):
        assert "as sound" in error_of("run", model, save("cut.wav", content[:size]), "--json")


def test_a_sound_that_is_cut_off_in_a_pipe_is_refused(record, save, tmp_path):
    model, content = save("m.tflite", passthrough([100], np.float32)), record("x.wav", SAMPLES).read_bytes()
    for name in ("pipe", "pipe.wav"):
        os.mkfifo(tmp_path / name)
        threading.Thread(target=(tmp_path / name).write_bytes, args=[content[:-100]], daemon=True).start()
        assert "ends too soon" in error_of("run", model, tmp_path / name)


@pytest.mark.parametrize("length", [0, 0x7FFF0000, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_streamed_wav_has_a_placeholder_for_its_length(length, record, save, output_of):
    content = bytearray(record("x.wav", np.int16(SAMPLES * 32768)).read_bytes())
    struct.pack_into("<I", content, 4, min(length + 36, 0xFFFFFFFF))
    struct.pack_into("<I", content, content.index(b"data") + 4, length)
    assert_same(output_of(passthrough([100], np.float32), save("streamed.wav", bytes(content))), SAMPLES[None])


def test_a_model_for_the_bins_of_a_spectrum_gets_no_samples(record, save):
    path = record("x.wav", SAMPLES)
    for bins in (161, 201, 257, 481, 513):
        assert "spectrum" in error_of("run", save("m.tflite", passthrough([1, 1, bins], np.float32)), path)
    for samples in (256, 441, 2205, 11025):
        linnet_command("run", save("m.tflite", passthrough([1, 1, samples], np.float32)), path)
    assert "spectrum" in error_of("run", shared("models/dtln_stage1_float32.tflite"), path)


def test_streaming_speech_through_lyra_equals_a_loop_over_litert(tmp_path):
    model, path = str(shared("models/lyra_encoder_mixed_int8.tflite")), shared("inputs/speech_16khz.wav")
    speech, _ = soundfile.read(path, dtype="float32")
    windows = windows_of(speech, 320, 320, -(-len(speech) // 320))

    def stream(interpreter, windows):
        interpreter.allocate_tensors()
        results = []
        for window in windows:
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], window[None])
            interpreter.invoke()
            results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
        return np.stack(results)

    def distance(a, b):
        return np.sqrt(np.mean((a - b) ** 2))

    linnet_command("run", model, path, "--output-dir", tmp_path, "--threads", 1)
    actual = np.load(tmp_path / "out0.npy")
    assert_same(actual, stream(linnet.Interpreter(model), windows))

    # The model is partly quantized, so LiteRT's own two paths differ. The bound is that for such models end to end.
    resolvers = OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    paths = [stream(Interpreter(model, experimental_op_resolver_type=resolver), windows) for resolver in resolvers]
    allowed = max(2 * distance(*paths), 0.02 * distance(paths[0], 0))
    assert min(distance(actual, expected) for expected in paths) <= allowed
    without_state = np.concatenate([stream(Interpreter(model), [window]) for window in windows[::20]])
    assert distance(without_state, paths[0][::20]) > allowed
