import pytest

from tests.fuzz.corpus import TARGETS, write_seeds


@pytest.mark.parametrize("target", TARGETS)
def test_each_target_keeps_its_properties_on_its_seeds(target, ingot, program, tmp_path):
    seeds = write_seeds(target, ingot.path, tmp_path)
    assert program(f"fuzz_{target}")(*seeds).stderr.count("Running: ") == len(seeds) > 0
