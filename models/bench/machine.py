"""What the figures were measured on."""

import platform
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from models.common import ZooError, run_program


@dataclass(frozen=True)
class Machine:
    processor: str
    peak_gflops_per_core: float
    peer_versions: dict[str, str]


def describe_machine(peers: Iterable[str]) -> Machine:
    try:
        versions = {peer: version(peer) for peer in peers}
    except PackageNotFoundError as error:
        raise ZooError(f"{error.name} is not installed: `./dev bench` installs it") from error
    named = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return Machine(named[1] if named else platform.machine(), _measure_fma_peak(), versions)


def _measure_fma_peak() -> float:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "fma_peak"
        source = Path(__file__).with_name("fma_peak.cpp")
        run_program(
            ["c++", "-std=c++20", "-O2", "-march=native", "-ffp-contract=fast", source, "-o", program]
        )
        return float(run_program([program]))
