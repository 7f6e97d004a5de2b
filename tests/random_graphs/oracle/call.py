from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tests.random_graphs.oracle.estimate import Array, Estimate
from tests.random_graphs.oracle.reference import Kernel


@dataclass
class Call:
    """One node, and what is known of its operands."""

    operator: str
    opset: int
    attributes: dict[str, Any]
    operands: Sequence[Estimate | None]
    kernel: Kernel

    def __getitem__(self, index: int) -> Estimate:
        operand = self.operands[index]
        assert operand is not None
        return operand

    @property
    def given(self) -> list[Estimate]:
        return [operand for operand in self.operands if operand is not None]

    @property
    def is_exact(self) -> bool:
        return all(operand.is_exact for operand in self.given)

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        """Takes an array for each operand that is given."""
        rest = iter(arrays)
        return self.kernel([None if operand is None else next(rest) for operand in self.operands])

    @cached_property
    def results(self) -> list[Array]:
        return self.run([operand.value for operand in self.given])

    def softmax_axes(self) -> tuple[int, ...]:
        rank = self[0].value.ndim
        axis = self.attributes.get("axis", -1 if self.opset >= 13 else 1) % rank
        return (axis,) if self.opset >= 13 else tuple(range(axis, rank))
