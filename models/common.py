"""The folders, the error type and the file handling that the other modules share."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


class ZooError(Exception):
    """A failure whose message tells the user all they need, so that no traceback is shown."""


def cache_folder() -> Path:
    """Where downloads and environments live, outside every checkout."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("INGOT_CACHE") or user_cache / "ingot").absolute()


def build_folder() -> Path:
    return Path(os.environ.get("INGOT_BUILD_DIR") or ROOT / "build")


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a temporary path, and moves what was written there to `path` unless the block fails."""
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        temporary = Path(folder) / path.name
        yield temporary
        temporary.replace(path)


def run_program(command: Sequence[str | Path]) -> str:
    """Returns what the program printed. If it fails, its own message becomes that of a ZooError."""
    words = [str(word) for word in command]
    try:
        result = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", check=False)
    except OSError as error:
        raise ZooError(f"cannot run {words[0]}: {error.strerror}") from error
    if result.returncode != 0:
        raise ZooError(
            f"`{shlex.join(words)}` ended with status {result.returncode}:\n{result.stderr.strip()}"
        )
    return result.stdout


def run_main(main: Callable[[], None]) -> None:
    """Runs a command's body, and ends a failure with one message in place of a traceback."""
    try:
        main()
    except (ZooError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
