from typing import Any, Literal, TypeAlias

from ingot import _core
from ingot._report import Report, terminal_width

Grouping: TypeAlias = Literal["node", "kernel", "operator", "scope"]


class Profile(Report):
    """Where a run's time goes, as `ingot profile` reports it. `group` and `depth` are as for that command."""

    def __init__(self, native: _core.Profile) -> None:
        self._native = native
        super().__init__(self.table(), self.to_json())

    @staticmethod
    def from_json(text: str) -> "Profile":
        return Profile(_core.Profile.from_json(text))

    def table(self, group: Grouping | None = None, depth: int = 0, width: int | None = None) -> str:
        return self._native.table(width or terminal_width(), group or "", depth)

    def to_json(self, depth: int = 0) -> str:
        return self._native.json(depth)

    def to_csv(self, group: Grouping | None = None, depth: int = 0) -> str:
        return self._native.csv(group or "", depth)

    def to_trace(self) -> str:
        """A Chrome trace, which Perfetto opens."""
        return self._native.trace()

    def to_html(self, title: str = "Profile", before: "Profile | None" = None, depth: int = 0) -> str:
        """A page that needs no other file."""
        return self._native.page(title, depth, None if before is None else before._native)

    def compare(self, before: "Profile", group: Grouping | None = None, depth: int = 0) -> Report:
        return Report(*self._native.compare(before._native, terminal_width(), group or "", depth))

    def __reduce__(self) -> tuple[Any, ...]:
        return Profile.from_json, (self.to_json(),)
