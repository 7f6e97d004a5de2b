"""Python runs this as it starts, under `python -m ingot.provider`. It waits for ONNX Runtime to be imported.

It may be run by any interpreter that the program starts, so it imports little and needs no recent Python.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


def prefer_ingot() -> None:
    import json

    if importlib.util.find_spec("ingot") is not None:  # Another environment's Python may lack it.
        from ingot import provider
        from ingot.provider import _preference

        # The first session registers the provider, as ONNX Runtime takes some settings only before that.
        _preference.prefer_ingot(
            json.loads(os.environ.get("INGOT_PROVIDER_OPTIONS", "{}")), provider.register
        )


class AfterOnnxRuntime:
    def find_spec(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        if name != "onnxruntime":
            return None
        others = (
            finder.find_spec(name, *arguments, **keywords) for finder in sys.meta_path if finder is not self
        )
        spec: Any = next(filter(None, others), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_prefer(module: ModuleType) -> None:
                execute(module)
                prefer_ingot()

            spec.loader.exec_module = execute_and_prefer
        return spec


def run_the_hidden_one() -> None:
    """The environment may have a module of this name itself."""
    sys.path[:] = [folder for folder in sys.path if not __file__.startswith(folder + os.sep + __name__)]
    spec = importlib.machinery.PathFinder.find_spec(__name__)
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


sys.meta_path.insert(0, AfterOnnxRuntime())
run_the_hidden_one()
