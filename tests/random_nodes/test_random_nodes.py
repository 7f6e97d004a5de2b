from dataclasses import replace

import onnx
import pytest

from tests.random_graphs.worker import Worker
from tests.random_nodes.campaign import try_seeds
from tests.random_nodes.generator import OPSETS, RECIPES, SEEDS_IN_BATCH, generate
from tests.random_nodes.node import model_of


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


def test_random_nodes_agree_with_onnxruntime(worker):
    seeds = range(SEEDS_IN_BATCH * len(OPSETS))
    tally = try_seeds(seeds, list(RECIPES), worker)
    assert not tally.reports, "\n\n".join(tally.reports)
    assert tally.agreed.total() > 0.9 * len(seeds)
    assert len(tally.agreed) > 120


@pytest.mark.parametrize("operator", RECIPES)
def test_each_recipe_gives_a_node_that_runs_and_repeats(operator):
    seeds = range(SEEDS_IN_BATCH * len(OPSETS) - 1, 0, -SEEDS_IN_BATCH)
    node = next(filter(None, (generate(seed, [operator]) for seed in seeds)))
    assert model_of([node]) == model_of([generate(node.seed, [operator])])


@pytest.mark.parametrize(("planted", "symptom"), [("Cos", "differ"), ("Absent", "not supported")])
def test_a_planted_fault_is_blamed_on_its_own_node(worker, planted, symptom):
    class Miscompiler:
        def run(self, job):
            model = onnx.load_from_string(job.model)
            for node in model.graph.node:
                node.op_type = planted if node.op_type == "Sin" else node.op_type
            return worker.run(replace(job, model=model.SerializeToString()))

    tally = try_seeds(range(10), ["Sin", "Neg"], Miscompiler())
    assert tally.reports
    assert all(": Sin," in report and symptom in report for report in tally.reports)
    assert tally.agreed["Neg"] > 0
