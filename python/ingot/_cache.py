"""A folder of compiled models, which any number of processes may share."""

import contextlib
import functools
import hashlib
import json
import os
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from ingot import _core
from ingot._executable import Executable, load

_DAY = 24 * 60 * 60


def default_directory() -> Path | None:
    if chosen := os.environ.get("INGOT_CACHE"):
        return Path(chosen, "artifacts")
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ingot", "artifacts")
    except RuntimeError:  # A user in a container may have no home.
        return None


def _digest(source: Path | bytes) -> str | None:
    if isinstance(source, bytes):
        return hashlib.sha256(source).hexdigest()
    with contextlib.suppress(OSError):
        if source.is_file():
            with source.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None  # The compiler will say what is wrong with it, if that matters.


def _stamp(source: Path | bytes) -> tuple[int, ...] | None:
    if isinstance(source, Path):
        with contextlib.suppress(OSError, ValueError):
            status = source.stat()
            return status.st_ino, status.st_size, status.st_ctime_ns
    return None


@functools.cache
def _build_digest() -> str | None:
    """The version does not tell apart builds of different sources, but the compiler's own code does."""
    return _digest(Path(_core.__file__))


class ArtifactCache:
    def __init__(self, directory: Path, limit_bytes: int) -> None:
        self._directory = directory
        self._limit_bytes = limit_bytes

    def provide(
        self, sources: Iterable[Path | bytes], settings: object, build: Callable[[], Executable]
    ) -> Executable:
        """Loads what `build` gave before for the same sources and settings, or else calls it."""
        sources = list(sources)
        stamps = list(map(_stamp, sources))
        key = json.dumps([_build_digest(), settings, list(map(_digest, sources))], sort_keys=True)
        entry = self._directory / f"{_digest(key.encode())}.ingot"
        with contextlib.suppress(_core.Error):  # The entry is missing, or its checksums show it damaged.
            executable = load(entry)
            with contextlib.suppress(OSError):
                os.utime(entry)
            return executable

        executable = build()
        if stamps == list(map(_stamp, sources)):  # Otherwise it may not be what the key describes.
            self._store(executable, entry)
        return executable

    def _store(self, executable: Executable, entry: Path) -> None:
        try:
            # Whoever can write here can make this user run any code.
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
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
