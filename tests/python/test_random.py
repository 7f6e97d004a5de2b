"""Random operators differ everywhere unless there is a seed."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot
from tests.python.support import text_model

HALVES = {"x": np.full((1, 256), 0.5, "f")}
NODES = {
    "RandomUniform": "y = RandomUniform <shape = [256] {seed}> ()",
    "RandomNormalLike": "y = RandomNormalLike <dtype = 1 {seed}> (x)",
    "Bernoulli": "y = Bernoulli <dtype = 1 {seed}> (x)",
    "Multinomial": "c = Multinomial <sample_size = 16 {seed}> (x)  y = Cast <to = 1> (c)",
}


def random_model(node="RandomUniform", seed=""):
    return text_model(f"m (float[1, 256] x) => (float[] y) {{ {NODES[node].format(seed=seed)} }}")


def first_runs(executable, **options):
    machine = ingot.VirtualMachine(executable, **options)
    return [machine.run(HALVES)["y"].tobytes() for _ in range(3)]


@pytest.mark.parametrize("node", NODES)
def test_new_machines_repeat_only_with_a_seed(node):
    unseeded, seeded = (
        ingot.load(ingot.compile(random_model(node, seed)).to_bytes()) for seed in ("", ", seed = 0.0")
    )
    assert len({*first_runs(unseeded), *first_runs(unseeded)}) == 6
    assert first_runs(seeded, threads=1) == first_runs(seeded, threads=2)
    assert len(set(first_runs(seeded))) == 3
    assert first_runs(unseeded, seed=5) == first_runs(unseeded, seed=5) != first_runs(unseeded, seed=6)


def test_a_seeded_node_repeats_beside_one_that_is_not():
    executable = ingot.compile(
        text_model("""
        m (float[1, 256] x) => (float[] y, float[] z) <float ratio = {0.5}, bool yes = {1}> {
            z = Dropout(x, ratio, yes)
            y = Dropout <seed = 3> (x, ratio, yes)
        }""")
    )
    machine = ingot.VirtualMachine(executable)
    first, second = machine.run(HALVES), pickle.loads(pickle.dumps(machine)).run(HALVES)
    assert [np.array_equal(first[name], second[name]) for name in "yz"] == [True, False]


@pytest.mark.parametrize("seed", ["", ", seed = 1.0"])
def test_no_two_runs_of_a_session_draw_the_same(seed):
    model = text_model(f"m () => (float[] y) {{ y = RandomNormal <shape = [100000] {seed}> () }}")
    session = ingot.InferenceSession(model)
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: session.run(None, {})[0][:8].tobytes(), range(200)))) == 200


def test_processes_and_their_forks_differ(python, tmp_path):
    ingot.compile(random_model()).save(tmp_path / "m")
    script = """
        import os, sys, ingot
        machine, inputs = ingot.VirtualMachine(ingot.load(sys.argv[1])), {"x": [[0.5] * 256]}
        def show():
            print(machine.run(inputs)["y"][:4].tobytes().hex(), flush=True)
        show()
        for _ in range(2):
            if os.fork() == 0:
                show()
                os._exit(0)
            os.wait()
        show()
    """
    assert len({line for _ in range(2) for line in python(script, tmp_path / "m").split()}) == 8


def test_set_seed_makes_sessions_repeat(monkeypatch):
    monkeypatch.setattr(ingot._session.environment._settings, "seed", None)
    ingot.set_seed(11)
    first, second = (ingot.InferenceSession(random_model()).run(None, HALVES) for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_numbers_are_uniform_and_independent_from_the_first_on():
    model = text_model("m () => (float[] y) { y = RandomUniform <shape = [512], seed = 0.0> () }")
    machine = ingot.VirtualMachine(ingot.compile(model))
    numbers = np.stack([machine.run({})["y"] for _ in range(512)]).astype("d")
    assert numbers[0, 0] != 0
    # Neighbours within a run, and from run to run, fill the square evenly: chi-squared with 255 degrees.
    for left, right in [(numbers[:, ::2], numbers[:, 1::2]), (numbers[::2], numbers[1::2])]:
        counts, *_ = np.histogram2d(left.ravel(), right.ravel(), 16, [[0, 1], [0, 1]])
        assert abs(((counts - 512) ** 2 / 512).sum() - 255) < 4 * math.sqrt(2 * 255)
    bits = (numbers.reshape(-1, 1) * 2**24).astype(int) >> np.arange(24) & 1
    np.testing.assert_allclose(bits.mean(0), 0.5, atol=4 * 0.5 / 512)


def test_check_passes_a_model_with_no_seed():
    assert ingot.check(random_model("RandomNormalLike"))
