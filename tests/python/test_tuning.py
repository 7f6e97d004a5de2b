"""Tuning, here and on an executor's workers, and batch inference on a Dask cluster."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distributed
import numpy as np
import pytest

import ingot
from ingot import tir

A, B = np.random.default_rng(0).standard_normal((2, 48, 48), np.float32)


@pytest.fixture(scope="module")
def product():
    return tir.read(Path(__file__).parents[2] / "examples/tutorial/matmul.tir").specialize(
        m=48, n=48, depth=48
    )


@pytest.fixture
def database(tmp_path):
    return tmp_path / "tuning.jsonl"


def records(database):
    return [json.loads(line) for line in database.read_text().splitlines() if line]


def assert_usable(product, database):
    executable = ingot.compile(product, database=database, threads=1)
    np.testing.assert_allclose(ingot.VirtualMachine(executable).run({"A": A, "B": B})["C"], A @ B, atol=1e-4)


def test_ctrl_c_keeps_the_trials_so_far_and_a_rerun_adds_to_them(product, database):
    def progress(report):
        if report["trials"] == 2:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        ingot.tune(product, database, time=3600, threads=1, progress=progress)
    earlier = records(database)
    assert len(earlier) >= 2
    report = ingot.tune(product, database, trials=2, threads=1)
    assert report["tasks"][0]["trials"] >= 4
    assert records(database)[: len(earlier)] == earlier
    assert_usable(product, database)


def test_an_executors_failure_is_raised(product, database):
    with ThreadPoolExecutor(1) as executor:
        pass
    with pytest.raises(RuntimeError, match="after shutdown"):
        ingot.tune(product, database, trials=2, executor=executor)


def test_a_dask_cluster_infers_and_tunes(executable, check, product, database, tmp_path):
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )
    with cluster, distributed.Client(cluster) as client:
        machine = client.scatter(ingot.VirtualMachine(executable, threads=1), broadcast=True, hash=False)
        generator = np.random.default_rng(0)
        batches = [
            {name: generator.standard_normal((rows, 4), "f") for name in ("x", "offset")}
            for rows in range(1, 9)
        ]
        workers = list(client.nthreads())
        futures = [
            client.submit(ingot.VirtualMachine.run, machine, batch, workers=workers[number % 2])
            for number, batch in enumerate(batches)
        ]
        for outputs, batch in zip(client.gather(futures), batches, strict=True):
            check(outputs, batch)

        with distributed.get_task_stream(client) as stream:
            report = ingot.tune(product, database, trials=6, threads=1, executor=client.get_executor())
        assert len([task for task in stream.data if "measure" in task["key"]]) >= report["trials"] == 6
    assert report["tasks"][0]["failures"] == 0
    assert_usable(product, database)
