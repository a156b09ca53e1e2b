"""What a bump found and did."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from build_tools._commands.bump.checks.failure import FailedCheck
from build_tools._commands.bump.drift.operators import OperatorChange
from build_tools._commands.bump.drift.review import Drift
from build_tools._commands.bump.step import Step
from build_tools._patches.rebase import RebasedPatch
from build_tools._recipe.edit import RecipeEdit

# How the fork's build scripts were read. "unchanged" means that no file of the fork differs.
BuildRead = Literal["run", "parsed", "unchanged"]


@dataclass(frozen=True)
class Verification:
    """A build of the new pin: compiled and audited, not run."""

    wheel: str
    archs: tuple[str, ...]  # as found in the library
    operators: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class BumpReport:
    name: str
    step: Step
    source: Mapping[str, str]  # the new pin, as the lock has it
    drift: Drift
    recipe_edits: tuple[RecipeEdit, ...]
    patches: tuple[RebasedPatch, ...]
    operators: tuple[OperatorChange, ...]
    warnings: tuple[str, ...]
    dry_run: bool
    problems: tuple[str, ...] = ()  # why nothing was written, or nothing committed
    verified: Verification | None = None
    scratch_tree: Path | None = None
    written: tuple[str, ...] = ()
    commit: str | None = None
    failed_checks: tuple[FailedCheck, ...] = ()  # each is also in `problems`, unless it was forced
    build_read: BuildRead = "parsed"
    build_unreadable: str | None = None  # why `read_build` cannot run the fork's build

    @property
    def old(self) -> str:
        return self.step.old

    @property
    def new(self) -> str:
        return self.step.new

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def forced(self) -> tuple[FailedCheck, ...]:
        return self.failed_checks if self.ok else ()

    def as_json(self) -> dict[str, Any]:
        from build_tools._commands.bump import render, verdict

        step = self.step
        return {
            "name": self.name,
            "ok": self.ok,
            "verdict": verdict.status(self),
            "summary": list(map(render.plain, verdict.verdict(self))),
            "old": step.old,
            "new": step.new,
            "relation": step.relation,
            "source": dict(self.source),
            "commits": [asdict(commit) for commit in step.commits],
            "dropped_commits": [asdict(commit) for commit in step.dropped_commits],
            "releases": list(step.releases),
            "recipe_edits": [asdict(edit) for edit in self.recipe_edits],
            "patches": [patch.as_json() for patch in self.patches],
            "operators": [asdict(change) for change in self.operators],
            **self.drift.as_json(),
            "warnings": list(self.warnings),
            "problems": list(self.problems),
            "failed_checks": [asdict(failure) for failure in self.failed_checks],
            "build_read": self.build_read,
            "dry_run": self.dry_run,
            "verified": self.verified and asdict(self.verified),
            "scratch_tree": self.scratch_tree and str(self.scratch_tree),
            "written": list(self.written),
            "commit": self.commit,
        }

    def as_text(self) -> str:
        from build_tools._commands.bump.render import as_text

        return as_text(self)

    def as_markdown(self) -> str:
        from build_tools._commands.bump.render import as_markdown

        return as_markdown(self)
