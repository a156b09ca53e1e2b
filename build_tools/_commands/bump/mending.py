"""A bump that stopped at a conflict, and the scratch tree in which a person mends it."""

import json
import os
import shutil
from dataclasses import asdict, dataclass, replace

from build_tools._commands.bump.options import BumpOptions
from build_tools._commands.bump.step import Step
from build_tools._patches import worktree
from build_tools._patches.changes import changed, content_of
from build_tools._patches.merge import has_markers
from build_tools._patches.patchfile import parse_patch
from build_tools._patches.rebase import RebasedSeries
from build_tools._patches.rewrite import with_changes
from build_tools._recipe.model import Recipe
from build_tools._sources.history import Commit
from build_tools._sources.tree import Tree
from build_tools._util.cache import Cache
from build_tools._util.errors import InputError, PatchError
from build_tools._util.files import fingerprint, write_whole
from build_tools._util.own_repository import OwnRepository
from build_tools._util.redact import redact
from build_tools._util.text import listing


@dataclass(frozen=True)
class Stopped:
    step: Step
    choices: BumpOptions
    mended: dict[str, bytes]  # by the old patch's hash


class Mending:
    def __init__(self, recipe: Recipe, cache: Cache) -> None:
        self._recipe = recipe
        self._reporter = cache.reporter
        self._folder = cache.root / "mending" / f"{recipe.wheel.name}-{fingerprint(recipe.path)}"
        self._state = self._folder / "state.json"
        self.tree = self._folder / "tree"
        self._repository = OwnRepository(self.tree)

    @property
    def exists(self) -> bool:
        return self._state.exists()

    def require_no_work(self) -> None:
        if not self.exists:
            return
        state = json.loads(self._state.read_bytes())
        if state["mended"] or (self.tree.exists() and self._work() != state["as_left"]):
            raise InputError(
                f"a bump of {self._recipe.name} is being mended in {self.tree}. Finish it with "
                "`bump --continue`, or throw that work away with `bump --abort`."
            )

    def discard(self) -> None:
        self._state.unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def leave(self, stopped: Stopped, pristine: Tree, series: RebasedSeries) -> None:
        """Makes the tree for the first conflict, on top of the patches before it."""
        index = next(i for i, patch in enumerate(series.patches) if patch.status == "conflict")
        conflict = series.patches[index]
        earlier = [(os.fsencode(p.name), p.changes) for p in series.patches[:index] if p.changes]
        self.keep(stopped)
        base = worktree.create_worktree(self.tree, pristine, earlier)
        worktree.write_files(self.tree, conflict.changes)
        self.keep(
            stopped,
            conflict={
                "name": conflict.name,
                "sha256": conflict.original.sha256,
                "text": _as_text(conflict.patch.message + conflict.patch.diff),
                "marked": any(has_markers(content_of(file)) for file in conflict.changes.values()),
                "base": base,
            },
            as_left=self._work(),
        )

    def keep(self, stopped: Stopped, conflict: object = None, as_left: str | None = None) -> None:
        # The mirrors are found by the URL less its token, so the token is not needed again.
        step = replace(stopped.step, url=stopped.step.url and redact(stopped.step.url))
        state = {
            "step": asdict(step),
            "choices": asdict(replace(stopped.choices, git=None)),
            "mended": {digest: _as_text(text) for digest, text in stopped.mended.items()},
            "conflict": conflict,
            "as_left": as_left,
        }
        write_whole(self._state, json.dumps(state).encode())

    def resume(self, patch_hashes: set[str]) -> Stopped:
        """With what the tree now holds as the mended patch, unless that patch has changed."""
        if not self.exists:
            raise InputError(f"no bump of {self._recipe.name} has stopped at a conflict")
        state = json.loads(self._state.read_bytes())
        mended = {digest: _as_bytes(text) for digest, text in state["mended"].items()}
        conflict = state["conflict"]
        if conflict and conflict["sha256"] in patch_hashes and self.tree.exists():
            mended[conflict["sha256"]] = self._mended_patch(conflict)
        step = state["step"]
        for key in ("commits", "dropped_commits"):
            step[key] = [Commit(**commit) for commit in step[key]]
        step = {key: tuple(v) if isinstance(v, list) else v for key, v in step.items()}
        return Stopped(Step(**step), BumpOptions(**state["choices"]), mended)

    def _mended_patch(self, conflict: dict[str, str]) -> bytes:
        work, base = self._work(), conflict["base"]
        changes = worktree.changes_between(self._repository, base, work)
        if marked := [path for path, file in changes.items() if has_markers(content_of(file))]:
            raise PatchError(f"{listing(marked)} in {self.tree} still has conflict markers")
        if ignored := worktree.ignored_files(self._repository):
            self._reporter.warn(
                f"git ignores {listing(ignored)}; `git add -f` puts it in the patch"
            )
        if not changes and not conflict["marked"]:
            raise PatchError(
                f"{self.tree} has no change yet. Make there the change that {conflict['name']} "
                "should make, or delete that patch."
            )
        if not changes:
            return b""
        undone = worktree.changes_between(self._repository, work, base)
        before = changed(Tree(self.tree, (), {}, {}), undone)
        patch = parse_patch(
            self._recipe.patch_folder / conflict["name"], _as_bytes(conflict["text"])
        )
        patch = with_changes(patch, before, changes)
        return patch.message + patch.diff

    def _work(self) -> str:
        return worktree.work_as_tree(self._repository)


def _as_text(content: bytes) -> str:
    return content.decode("latin-1")


def _as_bytes(text: str) -> bytes:
    return text.encode("latin-1")
