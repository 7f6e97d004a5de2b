"""The keys under which sessions keep what they compile. `driver/session/artifact_cache.h` has the folder."""

import contextlib
import hashlib
import json
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path, PosixPath

from ingot import _core
from ingot._executable import Executable
from ingot._types import native_path


class DefaultDirectory(PosixPath):
    """A folder that the program did not choose, and so gets nothing of a model that was only in memory."""

    def __truediv__(self, name: str | os.PathLike[str]) -> Path:  # type: ignore[override]
        return Path(self, name)


def default_directory() -> Path | None:
    directory = _core.ArtifactCache.default_directory()
    return DefaultDirectory(directory) if directory else None


def digest(source: Path | bytes) -> str | None:
    if isinstance(source, bytes):
        return hashlib.sha256(source).hexdigest()
    with contextlib.suppress(OSError):
        if source.is_file():
            with source.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None  # The compiler will say what is wrong with it, if that matters.


def stamp(file: Path) -> tuple[int, ...] | None:
    """It changes when the file is replaced or written to."""
    with contextlib.suppress(OSError, ValueError):
        status = file.stat()
        return status.st_ino, status.st_size, status.st_ctime_ns
    return None


class ArtifactCache:
    def __init__(self, directory: Path, limit_bytes: int) -> None:
        self._folder = _core.ArtifactCache(native_path(directory), max(int(limit_bytes), 0))

    def provide(self, files: Sequence[Path], settings: object, build: Callable[[], Executable]) -> Executable:
        """Loads what `build` gave before for the same files and settings, or else calls it."""
        stamps = list(map(stamp, files))
        described = json.dumps([_core.build_id(), settings, list(map(digest, files))], sort_keys=True)
        key = hashlib.sha256(described.encode()).hexdigest()
        if found := self._folder.find(key):
            return Executable(found)

        executable = build()
        if stamps == list(map(stamp, files)):  # Otherwise it may not be what the key describes.
            try:
                self._folder.store(key, executable._native)
            except _core.Error as error:
                warnings.warn(f"the compiled model is not cached: {error}", RuntimeWarning, stacklevel=2)
        return executable

    def folder_for_weights(self) -> str:
        """Empty if it cannot be made, which storing an entry will warn of."""
        with contextlib.suppress(_core.Error):
            return self._folder.make_directory()
        return ""
