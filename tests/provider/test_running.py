"""Threads, memory and stopping, inside ONNX Runtime."""

import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot.provider
from tests.provider.support import (
    INGOT,
    check,
    dense_model,
    open_session,
    parse,
    random,
    session_options,
    split_model,
)
from tests.python.support import counting_model


def thread_ids():
    return set(Path("/proc/self/task").iterdir())


def test_kernels_run_on_the_sessions_own_threads_and_give_the_same_bits():
    feed = {"x": random(900, 4, 512)}
    results = []
    for threads in (1, 2, 5):
        before = thread_ids()
        session = open_session(split_model(), session_options(intra_op_num_threads=threads))
        results += [session.run(None, feed)[0] for _ in range(5)]
        assert len(thread_ids() - before) == threads - 1
    for result in results:
        np.testing.assert_array_equal(result, results[0])


@pytest.mark.parametrize("mode", ["ORT_SEQUENTIAL", "ORT_PARALLEL"])
def test_runs_at_once_get_their_own_answers(mode):
    options = session_options(intra_op_num_threads=2, execution_mode=getattr(onnxruntime.ExecutionMode, mode))
    session = open_session(split_model(), options)

    def use(seed):
        check(
            session,
            split_model(),
            *({"x": random(1 + (seed + n) % 40, 4, 512, seed=seed)} for n in range(30)),
        )

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(use, range(6)))


@pytest.mark.parametrize("mode", ["ORT_SEQUENTIAL", "ORT_PARALLEL"])
def test_terminate_stops_a_run_inside_a_partition(mode, log):
    session = open_session(
        counting_model(), session_options(execution_mode=getattr(onnxruntime.ExecutionMode, mode))
    )
    assert log()[0] == "Ingot takes 1 of 1 nodes, in 1 partition"
    options = onnxruntime.RunOptions()
    timer = threading.Timer(0.3, setattr, [options, "terminate", True])
    timer.start()
    with pytest.raises(Exception, match="terminate"):
        session.run(None, {"count": np.array(2**60), "start": random(4)}, options)
    timer.join()
    # Later runs go by their own options, though they last long enough to be asked.
    count = 1000
    while True:
        start = time.monotonic()
        [end] = session.run(None, {"count": np.array(count), "start": np.zeros(4, "f")})
        assert not end.any()
        if time.monotonic() - start > 0.3:
            break
        count *= 3
    second = onnxruntime.RunOptions()
    threading.Timer(0.3, setattr, [second, "terminate", True]).start()
    with pytest.raises(Exception, match="terminate"):
        session.run(None, {"count": np.array(2**60), "start": random(4)}, second)


def test_outputs_go_into_bound_memory_even_that_of_an_input():
    model = parse("m (float[40, 40] x) => (float[40, 40] y) { y = MatMul(x, x) }")
    session, x = open_session(model), random(40, 40)
    expected = x.astype(np.float64) @ x
    for y in (np.zeros_like(x), x):
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", onnxruntime.OrtValue.ortvalue_from_numpy(x))
        binding.bind_ortvalue_output("y", onnxruntime.OrtValue.ortvalue_from_numpy(y))
        session.run_with_iobinding(binding)
        np.testing.assert_allclose(y, expected, atol=1e-4)


def test_the_library_exports_two_functions():
    symbols = subprocess.check_output(
        ["nm", "-D", "--defined-only", ingot.provider.get_library_path()], text=True
    )
    assert [line.split()[-1] for line in symbols.splitlines()] == ["CreateEpFactories", "ReleaseEpFactory"]


def python(script, *arguments, cwd, prefix=()):
    (cwd / "program.py").write_text(textwrap.dedent(script))
    command = [sys.executable, *prefix, "program.py", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, check=False)


@pytest.mark.unsanitized
def test_a_thousand_sessions_leak_nothing_and_the_library_unloads(tmp_path):
    onnx.save(split_model(), tmp_path / "m.onnx")
    script = """
        import ctypes, os, sys
        from pathlib import Path
        import numpy as np, onnxruntime

        class Heap(ctypes.Structure):
            _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f used g h".split()]

        libc = ctypes.CDLL(None)
        libc.mallinfo2.restype = Heap

        def use(times):
            for _ in range(times):
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = 1
                session = onnxruntime.InferenceSession("m.onnx", options, [name, "CPUExecutionProvider"])
                assert session.get_providers()[0] == name
                session.run(None, {"x": np.ones((1, 4, 512), "f")})
            del session
            heap, maps = libc.mallinfo2(), Path("/proc/self/maps").read_text()
            counts = [len(os.listdir(f"/proc/self/{each}")) for each in ("fd", "task")]
            return heap.used + heap.mapped, [*counts, maps.count("ingot")]

        name, library = sys.argv[1:]
        for times in (1000, 10):
            onnxruntime.register_execution_provider_library(name, library)
            (bytes_before, before), (bytes_after, after) = use(20), use(times)
            assert before == after, (before, after)
            assert bytes_after - bytes_before < 32_000, bytes_after - bytes_before
            onnxruntime.unregister_execution_provider_library(name)
            assert "libingot_provider" not in Path("/proc/self/maps").read_text()
    """
    result = python(script, INGOT, ingot.provider.get_library_path(), cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


ENABLED = """
    import sys, numpy as np, onnxruntime as ort
    from beside import Subclass

    def first(*arguments, kind=ort.InferenceSession, **keywords):
        session = kind("m.onnx", *arguments, **keywords)
        session.run(None, {"x": np.ones((1, 64), "f")})
        return session.get_providers()[0].removesuffix("ExecutionProvider")

    cpu, saving = "CPUExecutionProvider", ort.SessionOptions()
    saving.optimized_model_filepath, saving.log_severity_level = "saved.onnx", 3
    print(
        first(),
        first(kind=Subclass),
        first(providers=[cpu]),
        first(None, [cpu], [{"arena_extend_strategy": "kSameAsRequested"}]),
        first(providers=[("CUDAExecutionProvider", {}), cpu]),
        first(providers=ort.get_available_providers()),
        first(saving),
    )
    print(__name__, sys.argv[1:])
    sys.exit(3)
"""


@pytest.mark.parametrize("is_module", [False, True])
def test_a_program_runs_unchanged(is_module, tmp_path):
    onnx.save(dense_model(), tmp_path / "m.onnx")
    (tmp_path / "beside.py").write_text(
        "import onnxruntime\nclass Subclass(onnxruntime.InferenceSession): pass"
    )
    (tmp_path / "program.py").write_text(textwrap.dedent(ENABLED))
    target = ["-m", "program"] if is_module else ["program.py"]
    command = [
        sys.executable,
        "-m",
        "ingot.provider",
        "--report",
        "-o",
        "cache_directory=own",
        *target,
        "-o",
        "--report",
        "-m",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
    assert result.stdout == "Ingot " * 6 + "CPU\n__main__ ['-o', '--report', '-m']\n", result.stderr
    assert (result.returncode, result.stderr.count("has run in Ingot")) == (3, 6)
    assert len(list((tmp_path / "own").iterdir())) == 1


def test_a_program_starts_as_python_would_start_it_and_its_children_have_ingot(tmp_path):
    onnx.save(dense_model(), tmp_path / "m.onnx")
    script = """
        import subprocess, sys
        print(__file__, sys.path[0], sys.flags.optimize, "numpy" in sys.modules, flush=True)
        child = "import onnxruntime; print(onnxruntime.InferenceSession('m.onnx').get_providers()[0])"
        subprocess.run([sys.executable, "-c", child], check=True)
    """
    alone = python(script, cwd=tmp_path, prefix=["-O"]).stdout
    for launcher in (["-O", "-m", "ingot.provider"], ["-Omingot.provider"]):
        assert python(script, cwd=tmp_path, prefix=launcher).stdout == alone.replace(
            "CPUExecutionProvider", INGOT
        )


def test_a_bad_option_stops_the_program_before_it_starts(tmp_path):
    result = python("print('started')", cwd=tmp_path, prefix=["-m", "ingot.provider", "-o", "targt=native"])
    assert (result.returncode, result.stdout) == (1, "")
    assert 'has no option "targt"' in result.stderr.splitlines()[-1]


def test_a_program_that_did_not_ask_for_ingot_runs_no_machine_code_of_a_model(tmp_path):
    onnx.save(dense_model(), tmp_path / "m.onnx")
    open_session(tmp_path / "m.onnx", session_options({"ep.context_enable": 1}))
    script = "import sys, onnxruntime; onnxruntime.InferenceSession('m_ctx.onnx', providers=sys.argv[1:])"
    launcher = ["-m", "ingot.provider"]
    assert "holds machine code" in python(script, cwd=tmp_path, prefix=launcher).stderr
    assert python(script, INGOT, cwd=tmp_path, prefix=launcher).returncode == 0
    assert python(script, cwd=tmp_path, prefix=[*launcher, "-o", "trust_context=1"]).returncode == 0


def test_the_example_in_cpp(program, tmp_path):
    onnx.save(split_model(), tmp_path / "m.onnx")
    [library] = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*")
    result = program("onnxruntime_provider")(library, ingot.provider.get_library_path(), tmp_path / "m.onnx")
    assert result.stdout == "y: 2048 elements\nsquare: 16 elements\n"
    assert result.stderr.count("has run in Ingot") == 2
