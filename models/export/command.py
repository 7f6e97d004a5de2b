"""The body of each exporter's command, whose arguments name the models to put in the cache folder."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path

from models.common import progress, written_whole
from models.manifest import Model, load_manifest


def export_named_models(export: Callable[[Model, Path], None]) -> None:
    """One failure stops no other export."""
    status = 0
    for model in map(load_manifest().model, sys.argv[1:]):
        progress(f"Exporting {model.path}")
        try:
            with written_whole(model.path) as path:
                export(model, path)
        except Exception:  # The exporters and the downloads have no error type in common.
            logging.exception("Could not export %s", model.name)
            status = 1
    sys.exit(status)
