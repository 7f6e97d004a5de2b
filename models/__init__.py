"""The model zoo, the benchmarks against other runtimes, and the demo. See docs/internals/models.md."""

import os

# Nothing here has a reason to report its use to a library's makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
