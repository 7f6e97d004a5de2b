"""Where a session's model comes from. It is read only while the session is being made."""

from pathlib import Path

from ingot import _core
from ingot._cache import digest, stamp
from ingot._session.errors import InvalidProtobuf, NoSuchFile
from ingot._types import native_path


class SourceChangedError(_core.Error):
    """What has been read so far may be of two different models."""


class ModelSource:
    """A model's bytes, or its file and those of its external data."""

    def __init__(self, model: Path | bytes) -> None:
        self.path = model if isinstance(model, Path) else None
        self._model = model
        self._native = native_path(model) if isinstance(model, Path) else model
        self._stamps = {self.path: stamp(self.path)} if self.path else {}
        try:
            self.declaration = _core.read_declaration(self._native)
        except _core.Error as error:
            is_missing = None in self._stamps.values()
            raise (NoSuchFile if is_missing else InvalidProtobuf)(*error.args) from None
        self._stamps |= {file: stamp(file) for file in self.declaration.data_files.values()}

    def digests(self) -> object:
        data_files = self.declaration.data_files
        return [digest(self._model), {location: digest(file) for location, file in data_files.items()}]

    def initializer_names(self) -> set[str]:
        return _core.initializer_names(self._native)

    def uses_custom_operators(self) -> bool:
        return _core.uses_custom_operators(self._native)

    def hold(self, folder: str) -> _core.HeldModel:
        try:
            return _core.HeldModel(self._native, folder)
        finally:
            self.require_unchanged()

    def require_unchanged(self) -> None:
        for file, before in self._stamps.items():
            if stamp(file) != before:
                raise SourceChangedError(f'"{file}" changes while it is being read')
