"""What the figures were measured on."""

import platform
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from models.common import ROOT, ZooError, run_program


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
    return Machine(processor_name(), _measure_fma_peak(), versions)


def processor_name() -> str:
    named = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1] if named else platform.machine()


def build_program(source: str, folder: Path, processor: str, options: Sequence[str] = ()) -> Path:
    """Compiles one of this package's C++ files into `folder`."""
    program = folder / Path(source).stem
    flags = ["-std=c++20", "-O2", f"-march={processor}", "-ffp-contract=fast", f"-I{ROOT}", *options]
    run_program(["c++", *flags, Path(__file__).with_name(source), "-o", program])
    return program


def _measure_fma_peak() -> float:
    with tempfile.TemporaryDirectory() as folder:
        return float(run_program([build_program("fma_peak.cpp", Path(folder), "native")]))
