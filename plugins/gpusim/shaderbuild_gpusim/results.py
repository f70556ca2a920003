"""What a run gives back, and the findings that stop one."""

from collections.abc import Mapping
from typing import Any

from shaderbuild_gpusim.executor import StepLimit
from shaderbuild_gpusim.findings import Finding
from shaderbuild_gpusim.ir import Data, Unsupported
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_gpusim.storage import Memory


class Result:
    """`result[name]` is what a resource holds afterwards, shaped as it was bound."""

    def __init__(
        self, resources: Mapping[str, Any], findings: list[Finding], finished: bool
    ) -> None:
        self.resources = resources
        self.findings = findings
        self.finished = finished  # neither `unsupported` nor `step-limit` stopped it

    def __getitem__(self, name: str) -> Data:
        found = self.resources[name]
        return (
            [each and each.array() for each in found] if isinstance(found, list) else found.array()
        )

    def counter(self, name: str, index: int = 0) -> int:
        memory = self.memories(name)[index]
        if not memory or not memory.counter:
            raise BindingError(f"`{name}` has no counter")
        return int(memory.counter.data[0])

    def memories(self, name: str) -> list[Memory | None]:
        found = self.resources[name]
        entries = found if isinstance(found, list) else [found]
        return [each if isinstance(each, Memory) else None for each in entries]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]


def unsupported(error: Unsupported) -> Finding:
    message = f"the simulator does not implement {error}"
    return Finding("unsupported", "error", message, ordinal=error.ordinal)


def endless(limit: StepLimit, max_steps: int) -> Finding:
    message = f"this loop is still running after {max_steps:,} instructions"
    return Finding("step-limit", "error", message, "", limit.frame.describe(), limit.ordinal)
