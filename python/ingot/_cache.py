"""A folder of compiled models, which any number of processes may share."""

import contextlib
import functools
import hashlib
import json
import os
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path, PosixPath

from ingot import _core
from ingot._executable import Executable, load

_DAY = 24 * 60 * 60


class DefaultDirectory(PosixPath):
    """A folder that the program did not choose, and so gets nothing of a model that was only in memory."""

    def __truediv__(self, name: str | os.PathLike[str]) -> Path:  # type: ignore[override]
        return Path(self, name)


def default_directory() -> Path | None:
    if chosen := os.environ.get("INGOT_CACHE"):
        return DefaultDirectory(chosen, "artifacts")
    try:
        return DefaultDirectory(
            os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ingot", "artifacts"
        )
    except RuntimeError:  # A user in a container may have no home.
        return None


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


@functools.cache
def _build_digest() -> str | None:
    """The version does not tell apart builds of different sources, but the compiler's own code does."""
    return digest(Path(_core.__file__))


class ArtifactCache:
    def __init__(self, directory: Path, limit_bytes: int) -> None:
        self._directory = directory
        self._limit_bytes = limit_bytes

    def provide(self, files: Sequence[Path], settings: object, build: Callable[[], Executable]) -> Executable:
        """Loads what `build` gave before for the same files and settings, or else calls it."""
        stamps = list(map(stamp, files))
        key = json.dumps([_build_digest(), settings, list(map(digest, files))], sort_keys=True)
        entry = self._directory / f"{digest(key.encode())}.ingot"
        with contextlib.suppress(_core.Error):  # The entry is missing, or its checksums show it damaged.
            executable = load(entry, mapped=True)  # Entries are only ever renamed or removed.
            with contextlib.suppress(OSError):
                os.utime(entry)
            return executable

        executable = build()
        if stamps == list(map(stamp, files)):  # Otherwise it may not be what the key describes.
            self._store(executable, entry)
        return executable

    def make_directory(self) -> Path:
        # Whoever can write here can make this user run any code.
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._directory

    def _store(self, executable: Executable, entry: Path) -> None:
        try:
            self.make_directory()
            self._sweep()
            executable.save(entry)
            self._evict(keep=entry)
        except (OSError, _core.Error) as error:
            warnings.warn(f"the compiled model is not cached: {error}", RuntimeWarning, stacklevel=2)

    def _sweep(self) -> None:
        """On some file systems, such as NFS, a writer that is killed leaves its part of an entry behind."""
        for path in self._directory.glob(".ingot-*.partial"):
            with contextlib.suppress(OSError):
                if path.stat().st_mtime < time.time() - _DAY:
                    path.unlink()

    def _evict(self, keep: Path) -> None:
        """Removes the entries that were used longest ago. A process that has one mapped is not disturbed."""
        entries = []
        for path in self._directory.glob("[0-9a-f]" * 64 + ".ingot"):
            with contextlib.suppress(FileNotFoundError):  # Another process is evicting too.
                entries.append((path.stat(), path))
        total = sum(status.st_size for status, _ in entries)
        for status, path in sorted(entries, key=lambda entry: entry[0].st_mtime_ns):
            if total > self._limit_bytes and path != keep:
                path.unlink(missing_ok=True)
                total -= status.st_size
