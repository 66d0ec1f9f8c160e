"""A process forks while another of its threads is inside a model."""

import contextlib
import os
import signal
import threading

import numpy as np
import pytest

import linnet
import small_models
from tflite_file import ModelWriter

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")

TURNS = 20_000


def count_calls_around_a_loop():
    """Adds 1 to a state, loops for as many turns as its input says, and adds 1 to another state. Gives both."""
    model = ModelWriter()
    one, zero = model.constant(np.ones((1, 1), np.float32)), model.constant(np.zeros(1, np.float32))

    def count():
        state, total = model.tensor([1, 1], np.float32, isVariable=True), model.tensor([1, 1], np.float32)
        model.node("RNN", [one, one, one, zero, state], [total], "RNNOptions")
        return total

    turns, begun, left = model.input([], np.int32), count(), model.tensor([], np.int32)
    model.node("WHILE", [turns], [left], "WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2)
    model.signature("count", {"turns": turns}, {"begun": begun, "ended": count(), "left": left})
    for op, operand, dtype in [("GREATER", 0, np.bool_), ("SUB", 1, np.int32)]:
        model.subgraph()
        left, result = model.input([], np.int32), model.tensor([], dtype)
        model.node(op, [left, model.constant(np.int32(operand))], [result])
        model.outputs([result])
    return model.finish()


@contextlib.contextmanager
def another_thread_inside(session, call, interrupt=lambda: None):
    """That thread repeats the call without a pause."""
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            call()

    worker = threading.Thread(target=repeat)
    worker.start()
    try:
        with pytest.raises(RuntimeError, match="in the middle of another call"):
            while worker.is_alive():
                session.tensor(0, 0)
                worker.join(0.001)
        yield
    finally:
        stop.set()
        while worker.is_alive():
            interrupt()
            worker.join(0.001)


def in_a_child(check):
    child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            check()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


@pytest.mark.parametrize("interface", ["model", "signature runner"])
def test_the_child_goes_on_from_the_end_of_a_call(interface):
    if interface == "model":
        owner = linnet.Model(count_calls_around_a_loop())
        call = owner.run
    else:
        owner = linnet.Interpreter(model_content=count_calls_around_a_loop())
        runner = owner.get_signature_runner()

        def call(inputs):
            return runner(**inputs)

    def check():
        counts = call({"turns": np.int32(1)})
        assert counts["begun"].item() == counts["ended"].item() > 1

    with another_thread_inside(owner._session, lambda: call({"turns": np.int32(TURNS)})):
        in_a_child(check)
    check()


def test_the_child_is_told_of_an_invoke_that_will_never_end():
    content = small_models.loop_while_true()
    interpreter = linnet.Interpreter(model_content=content, options={"timeout_ms": 60000})
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, np.array(True))

    def invoke():
        with contextlib.suppress(RuntimeError):
            interpreter.invoke()

    def check():
        with pytest.raises(RuntimeError, match="forked during that call"):
            interpreter.invoke()
        assert not linnet.Model(content)(False)

    with another_thread_inside(interpreter._session, invoke, interpreter.cancel):
        in_a_child(check)
