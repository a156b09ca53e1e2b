"""What `add` found and wrote."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from build_tools._commands.add.obstacles import Obstacle
from build_tools._commands.add.verdict import Verdict
from build_tools._plan.model import Plan


@dataclass(frozen=True)
class AddReport:
    plan: Plan
    text: str  # of the recipe
    origin: str  # "setup.py" or "compile_commands.json"
    written: tuple[Path, ...]
    obstacles: tuple[Obstacle, ...]  # uses of APIs that the bridge lacks
    unused: tuple[str, ...]  # source files that the fork's build does not compile
    switches: Mapping[str, str | None]  # variables that setup.py read, with their --env value
    notes: tuple[str, ...]
    verdict: Verdict = field(default_factory=Verdict)

    @property
    def ok(self) -> bool:
        """False if the compiler refuses the fork. `verdict` says whether it was asked."""
        return self.verdict.status != "failed"

    def as_json(self) -> dict[str, Any]:
        planned = self.plan.as_json()
        return {
            **{key: planned[key] for key in ("name", "source", "backend", "abi", "archs", "units")},
            "ok": self.ok,
            "verdict": self.verdict.status,
            "reason": self.verdict.reason,
            "errors": [
                {key: getattr(error, key) for key in ("path", "line", "message", "missing_header")}
                for error in self.verdict.errors
            ],
            "read_from": self.origin,
            "modules": list(self.plan.recipe.modules),
            "recipe": self.text,
            "written": list(map(str, self.written)),
            "obstacles": list(map(asdict, self.obstacles)),
            "unused": list(self.unused),
            "switches": dict(self.switches),
            "notes": list(self.notes),
        }
