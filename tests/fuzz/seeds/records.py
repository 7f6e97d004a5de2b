"""A database of the present version: whole, a record at a time, and as a crash on Windows leaves it."""

from tests.compatibility.formats import current_folder


def seeds(ingot):
    text = (current_folder("database") / "tuning.jsonl").read_bytes()
    lines = text.splitlines(keepends=True)
    return [text, *lines, b"\xef\xbb\xbf" + lines[0][:40] + lines[-1].replace(b"\n", b"\r\n")]
