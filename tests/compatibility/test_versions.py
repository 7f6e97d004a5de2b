import json
import struct

import pytest

from tests.compatibility.formats import FOLDER, SOURCES, folders


@pytest.mark.parametrize("name", SOURCES)
def test_every_version_has_its_fixtures(name):
    assert set((FOLDER / name).iterdir()) == set(folders(name)), "see docs/internals/versions.md"


def test_fixtures_are_of_their_folders_version():
    for folder in folders("artifact"):
        versions = {struct.unpack_from("<I", file.read_bytes(), 8)[0] for file in folder.glob("*.ingot")}
        assert versions == {int(folder.name)}
    for folder in folders("database"):
        lines = (folder / "tuning.jsonl").read_text().splitlines()
        assert {json.loads(line)["version"] for line in lines} == {int(folder.name)}
