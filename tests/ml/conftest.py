import sys

from tests.conftest import BUILD

sys.path.insert(0, str(BUILD / "python"))
