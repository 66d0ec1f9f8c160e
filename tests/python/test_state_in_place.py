"""A state such as a language model's cache is updated where it lies, from every front end, and only on request."""

import contextlib
import mmap
import weakref
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import linnet
import small_models
from tflite_c import Library, Tensor
from tflite_file import ModelWriter

LONG, WIDTH = 1 << 22, 4  # 64 MiB.
STEPS = [("prefill", 0, np.float32([[1] * WIDTH, [2] * WIDTH])), ("decode", 2, np.float32([[3] * WIDTH]))]


def inputs_of(step, cache):
    _, position, rows = step
    return {"cache": cache, "position": np.int32([position, 0]), "rows": rows}


def with_model(content, cache, _):
    model = linnet.Model(content)
    for step in STEPS:
        results = model.signature(step[0]).run(inputs_of(step, cache), out={"cache": cache})
        assert results["cache"] is cache
        yield results["first"]


def with_signature_runners(content, cache, _):
    interpreter = linnet.Interpreter(model_content=content)
    for step in STEPS:
        results = interpreter.get_signature_runner(step[0]).run(inputs_of(step, cache), out={"cache": cache})
        assert results["cache"] is cache
        yield results["first"]


def with_compiled_model(content, cache, _):
    model = linnet.CompiledModel.from_buffer(content)
    for step in STEPS:
        arrays = inputs_of(step, cache) | {"first": np.zeros((1, WIDTH), np.float32)}
        buffers = {name: linnet.TensorBuffer.create_from_host_memory(array) for name, array in arrays.items()}
        model.run_by_name(step[0], buffers, buffers)
        yield arrays["first"]


def with_tflites_c_api(content, cache, cleanup):
    api = cleanup.enter_context(contextlib.closing(Library(linnet.tflite_c_path())))
    interpreter = api.open(content)
    for step in STEPS:
        runner = api.InterpreterGetSignatureRunner(interpreter, step[0].encode())
        cleanup.callback(api.SignatureRunnerDelete, runner)
        assert api.SignatureRunnerAllocateTensors(runner) == 0
        arrays = inputs_of(step, cache)
        for name, array in arrays.items():
            Tensor.from_address(api.SignatureRunnerGetInputTensor(runner, name.encode())).data = array.ctypes.data
        Tensor.from_address(api.SignatureRunnerGetOutputTensor(runner, b"cache")).data = cache.ctypes.data
        assert api.SignatureRunnerInvoke(runner) == 0, api.messages
        yield api.read(api.SignatureRunnerGetOutputTensor(runner, b"first"))


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@pytest.mark.parametrize("front_end", [with_model, with_signature_runners, with_compiled_model, with_tflites_c_api])
def test_two_signatures_share_a_cache_that_is_never_copied(front_end):
    """Its pages take memory only once they are written, so a copy to or from it would show."""
    cache = np.zeros((LONG, WIDTH), np.float32)
    with contextlib.ExitStack() as cleanup:
        before = resident_bytes()
        for first in front_end(small_models.cache_of_rows(LONG, WIDTH), cache, cleanup):
            np.testing.assert_equal(first, np.ones((1, WIDTH)))
            assert resident_bytes() - before < 0.9 * cache.nbytes
    np.testing.assert_equal(cache[:4, 0], [1, 2, 3, 0])


def as_model(content):
    model = linnet.Model(content)
    return model.signature(model.signatures[-1])


def as_signature_runner(content):
    interpreter = linnet.Interpreter(model_content=content)
    return interpreter.get_signature_runner(min(interpreter.get_signature_list()))


@pytest.mark.parametrize("opened", [as_model, as_signature_runner])
def test_without_out_only_what_differs_is_copied_even_if_the_program_changed_it(opened):
    decode, cache = opened(small_models.cache_of_rows(LONG, WIDTH)), np.zeros((LONG, WIDTH), np.float32)
    before = resident_bytes()
    for turn in range(4):
        cache[-1 - turn], cache[-1] = turn + 1, 0
        cache = decode.run(inputs_of(STEPS[1], cache))["cache"]
    assert resident_bytes() - before < 0.9 * cache.nbytes
    np.testing.assert_equal([cache[:4, 0], cache[-4:, 0]], [[0, 0, 3, 0], [4, 3, 2, 0]])


def test_without_out_no_array_that_the_program_holds_ever_changes():
    decode, cache = as_signature_runner(small_models.cache_of_rows(8)), np.zeros((8, WIDTH), np.float32)
    held, addresses = [], set()
    for position in range(8):
        if position in (0, 3):
            held.append((cache[1:], cache[1:].copy()))  # A view must be enough to keep the memory.
        cache = decode(**inputs_of(("decode", position, np.full((1, WIDTH), position + 1, np.float32)), cache))["cache"]
        addresses.add(cache.ctypes.data)
    np.testing.assert_equal(cache[:, 0], np.arange(1, 9))
    for view, values in held:
        np.testing.assert_equal(view, values)
    assert len(addresses) == 3, "the two that take turns, and the one that is held"


@pytest.mark.parametrize("api", [linnet, litert])
@pytest.mark.parametrize("arrange", [np.array, np.asfortranarray])
def test_the_interpreter_shows_and_reuses_the_state_of_a_signatures_last_call(api, arrange):
    interpreter = api.Interpreter(model_content=small_models.cache_of_rows(3))
    interpreter.allocate_tensors()
    prefill, given = interpreter.get_signature_runner("prefill"), arrange(np.full((3, WIDTH), 7, np.float32))
    ports = [details["cache"]["index"] for details in (prefill.get_input_details(), prefill.get_output_details())]
    result = prefill(**inputs_of(STEPS[0], given))["cache"]
    np.testing.assert_equal([interpreter.get_tensor(index) for index in ports], [given, result])
    np.testing.assert_equal([interpreter.tensor(index)().copy() for index in ports], [given, result])

    result = prefill(**inputs_of(STEPS[0], given + 1))["cache"]
    interpreter.set_tensor(prefill.get_input_details()["position"]["index"], np.int32([1, 0]))
    del prefill  # LiteRT does not invoke while a runner exists.
    interpreter.invoke()
    np.testing.assert_equal(interpreter.get_tensor(ports[1])[:, 0], [8, 1, 2])
    np.testing.assert_equal(result[:, 0], [1, 2, 8])


def test_a_signature_runner_lets_go_of_a_state_at_its_next_call():
    decode = linnet.Interpreter(model_content=small_models.cache_of_rows(3)).get_signature_runner("decode")
    cache = np.zeros((3, WIDTH), np.float32)
    first = weakref.ref(cache)
    for _ in range(2):
        cache = decode(**inputs_of(STEPS[1], cache))["cache"]
    assert first() is None


@pytest.mark.parametrize("opened", [as_model, as_signature_runner])
@pytest.mark.parametrize(
    ("out", "message"),
    [
        ({"other": np.zeros(1)}, "`out` names 'other'"),
        ({"first": [0] * WIDTH}, "needs a NumPy array"),
        ({"first": np.zeros((1, WIDTH), np.int32)}, "its type and shape"),
        ({"first": np.zeros((2, WIDTH), np.float32)}, "its type and shape"),
        ({"first": np.zeros((1, 2 * WIDTH), np.float32)[:, ::2]}, "contiguous"),
        ({"first": np.frombuffer(bytes(4 * WIDTH), np.float32).reshape(1, WIDTH)}, "writable"),
    ],
)
def test_an_unsuitable_array_in_out_is_refused(opened, out, message):
    with pytest.raises(ValueError, match=message):
        opened(small_models.cache_of_rows(3)).run(inputs_of(STEPS[1], np.zeros((3, WIDTH), np.float32)), out=out)


@pytest.mark.parametrize("opened", [as_model, as_signature_runner])
def test_an_output_whose_size_depends_on_data_is_copied_into_out(opened):
    model = ModelWriter()
    flags, found = model.input([3], np.bool_), model.tensor([1, 1], np.int64)
    model.node("WHERE", [flags], [found])
    model.signature("find", {"flags": flags}, {"found": found})
    run, out = opened(model.finish()).run, {"found": np.zeros((2, 1), np.int64)}
    assert run({"flags": np.array([False, True, True])}, out=out)["found"] is out["found"]
    np.testing.assert_equal(out["found"], [[1], [2]])
    with pytest.raises(ValueError, match=r"is int64 \[1, 1\], but its array"):
        run({"flags": np.array([False, True, False])}, out=out)
