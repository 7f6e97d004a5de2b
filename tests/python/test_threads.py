"""The GIL, shared machines, cancelling, and Ctrl-C."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import ingot
from tests.python.support import counting_model, text_model

START = np.arange(4, dtype=np.float32)
ENDLESS = {"count": 2**62, "start": START}


@pytest.fixture(scope="module")
def counting():
    return ingot.compile(counting_model())


@contextmanager
def interrupted():
    """Another thread sends Ctrl-C, which it can only do while the GIL is free."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    sender = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            sender.start()
            yield
    finally:
        sender.cancel()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("kind", ["machine", "session"])
def test_threads_share_one(kind, executable, model, check):
    machine, session = ingot.VirtualMachine(executable, threads=2), ingot.InferenceSession(model)

    def work(seed):
        generator = np.random.default_rng(seed)
        batches = [
            {name: generator.standard_normal((generator.integers(1, 900), 4), "f") for name in ["x"]}
            for _ in range(60)
        ]
        feeds = [batch | {"offset": batch["x"] * seed} for batch in batches]
        return [(machine.run(feed) if kind == "machine" else session.run(None, feed), feed) for feed in feeds]

    with ThreadPoolExecutor(4) as pool:
        for results in pool.map(work, range(4)):
            for outputs, feed in results:
                check(outputs, feed)


def test_ctrl_c_ends_a_run_and_the_machine_still_works(counting):
    machine = ingot.VirtualMachine(counting)
    with interrupted():
        machine.run(ENDLESS)
    with interrupted():
        machine.time({"count": 1}, min_time=3600)
    np.testing.assert_array_equal(machine.run({"count": 2, "start": START})["end"], 3 * START)


def test_another_thread_cancels_a_machine_until_it_is_resumed(counting):
    machine = ingot.VirtualMachine(counting)
    for work in (machine.run, machine.time, machine.profile):
        timer = threading.Timer(0.02, machine.cancel)
        timer.start()
        with pytest.raises(ingot.Cancelled):
            work(ENDLESS)
        timer.join()
        with pytest.raises(ingot.Cancelled):
            machine.run({"count": 2, "start": START})
        machine.resume()
        np.testing.assert_array_equal(machine.run({"count": 2, "start": START})["end"], 3 * START)


def test_ctrl_c_ends_a_compile():
    count = 400
    nodes = "\n".join(
        f"x{i + 1} = Concat<axis = 0>(x{i}, x0)\ny{i} = Softmax(x{i + 1})" for i in range(count)
    )
    model = text_model(
        f"m (float[3] x0) => ({', '.join(f'float[?] y{i}' for i in range(count))}) {{ {nodes} }}"
    )
    steps = []

    def progress(stage, done, total):
        steps.append((stage, done, total))
        if (stage, done) == ("compiling kernels", 1):
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        ingot.compile(model, progress=progress, optimize=False)
    stage, done, total = steps[-1]
    assert stage == "compiling kernels"
    assert done < total / 2


def test_a_signal_handler_cannot_reenter_a_machine(counting):
    machine = ingot.VirtualMachine(counting)
    previous = signal.signal(signal.SIGALRM, lambda *_: machine.run(ENDLESS))
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        with pytest.raises(ingot.Error, match="within its own run"):
            machine.run(ENDLESS)
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_a_session_runs_calls_at_once_and_can_end_them():
    session, options = ingot.InferenceSession(counting_model()), ingot.RunOptions()
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(session.run, None, ENDLESS, options)
        try:
            time.sleep(0.05)
            np.testing.assert_array_equal(session.run(None, {"count": 1, "start": START})[0], 2 * START)
        finally:
            options.terminate = True
        with pytest.raises(ingot.Cancelled, match="terminate"):
            endless.result()
    options.terminate = False
    np.testing.assert_array_equal(session.run(None, {"count": 2, "start": START}, options)[0], 3 * START)


def test_ctrl_c_ends_a_wait_and_daemons_do_not_spoil_the_exit(python, counting, tmp_path):
    counting.save(tmp_path / "m")
    script = """
        import signal, sys, threading, time, ingot
        exe = ingot.load(sys.argv[1])
        busy, other = ingot.VirtualMachine(exe, 1), ingot.VirtualMachine(exe, 1)

        def repeat():
            while True:
                other.run({"count": 100, "start": [0] * 4})

        threading.Thread(target=busy.run, args=[{"count": 2**62, "start": [0] * 4}], daemon=True).start()
        threading.Thread(target=repeat, daemon=True).start()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            while True:
                busy.run({"count": 1, "start": [0] * 4})
                time.sleep(0.001)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert python(script, tmp_path / "m") == "interrupted\n"
