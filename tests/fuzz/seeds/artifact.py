"""The fixtures of the present format version, in the two forms that the target takes."""

from tests.compatibility.formats import current_folder
from tests.compatibility.reader import read_sections


def as_list(path):
    """Without a CPU's code, which nothing reads, and with only the start of a GPU's."""
    sections = read_sections(path.read_bytes())
    for name in sections:
        if name.startswith("code"):
            sections[name] = sections[name][:300] if path.stem == "cuda" else b""
    return b"".join(b"%s\n%s<end of section>" % (name.encode(), data) for name, data in sections.items())


def seeds(ingot):
    folder = current_folder("artifact")
    return [(folder / "decoder.ingot").read_bytes(), *map(as_list, sorted(folder.glob("*.ingot")))]
