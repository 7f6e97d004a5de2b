"""A second reader of artifacts. It follows the tables of docs/internals/artifact.md, which it thus checks."""

import ctypes
import io
import re
import struct

from tests.compatibility.formats import ROOT

PAGE = (ROOT / "docs/internals/artifact.md").read_text()
LAYOUTS = dict(re.findall(r"^\| (?:\d+ \| )?`(\w+)` \| `([^`]+)` \|", PAGE, re.M))
OPCODES = {int(number): name for number, name in re.findall(r"^\| (\d+) \| `([a-z_]+)` \|", PAGE, re.M)}
NUMBERS = {"u8": "<B", "i32": "<i", "u32": "<I", "i64": "<q", "u64": "<Q", "f64": "<d"}
CHUNK_BYTES = 2 << 20


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.argtypes, function.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    return function(data, len(data))


def checksum(data):
    chunks = [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]
    return xxh3(b"".join(struct.pack("<Q", xxh3(chunk)) for chunk in chunks))


def read_sections(file):
    magic, _, count, size, expected = struct.unpack_from("<8sIIQQ", file)
    table = list(struct.iter_unpack("<16s4Q", file[32 : 32 + 48 * count]))
    assert (magic, size) == (b"\x89INGOT\r\n", len(file))
    assert checksum(file[:24] + bytes(8) + file[32 : table[0][1]]) == expected
    assert all(checksum(file[offset : offset + extent]) == each for _, offset, _, extent, each in table)
    return {name.rstrip(b"\0").decode(): file[offset : offset + length] for name, offset, length, *_ in table}


def read(layout, stream):
    """A record gives a dict, a register or an enumerator its name, an instruction its name and fields."""
    if layout in NUMBERS:
        return struct.unpack(NUMBERS[layout], stream.read(struct.calcsize(NUMBERS[layout])))[0]
    if layout in ("I", "B"):
        return f"{layout.lower()}{read('u32', stream)}"
    if layout == "string":
        return stream.read(read("u64", stream)).decode()
    if layout == "Instruction":
        name = OPCODES[read("u8", stream)]
        return name, read(name, stream) if name in LAYOUTS else {}
    if layout.startswith("["):
        return [read(layout[1:-1], stream) for _ in range(read("u64", stream))]
    if layout.startswith("one of "):
        return layout.split()[2 + read("u8", stream)]
    if ": " in layout:
        return {name: read(kind, stream) for name, kind in re.findall(r"(\w+): ([^,]+)", layout)}
    if " or " in layout:
        return read(layout.split(" or ")[read("u8", stream)], stream)
    return read(LAYOUTS[layout], stream)


def decode(layout, contents):
    value = read(layout, stream := io.BytesIO(contents))
    assert stream.tell() == len(contents)
    return value
