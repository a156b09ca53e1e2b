"""A bump that stopped at a conflict, and the git tree in which the user resolves it."""

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

from build_tools._commands.add.context import without_secrets
from build_tools._commands.bump.options import BumpOptions
from build_tools._commands.bump.step import Step
from build_tools._patches import worktree
from build_tools._patches.changes import changed, write_files
from build_tools._patches.patchfile import parse_patch
from build_tools._patches.rebase import RebasedSeries, has_markers
from build_tools._patches.rewrite import with_changes
from build_tools._patches.worktree import working_tree_id
from build_tools._recipe.model import Recipe
from build_tools._sources.history import Commit
from build_tools._sources.tree import Tree
from build_tools._util import Cache, InputError, PatchError, listing, redact
from build_tools._util.files import fingerprint, write_whole
from build_tools._util.own_repository import OwnRepository


@dataclass(frozen=True)
class BumpState:
    step: Step
    choices: BumpOptions
    resolved: dict[str, bytes]  # the new text of each resolved patch, by the old patch's hash
    source: str = ""  # the further source whose pin moves


class ConflictTree:
    """The folder "mending" and the keys in state.json must stay as released versions wrote them."""

    def __init__(self, recipe: Recipe, cache: Cache) -> None:
        self._recipe = recipe
        self._reporter = cache.reporter
        self._root = cache.root / "mending" / f"{recipe.wheel.name}-{fingerprint(recipe.path)}"
        self._state = self._root / "state.json"
        self.folder = self._root / "tree"
        self._repository = OwnRepository(self.folder)

    def require_no_edits(self) -> None:
        if not self._state.exists():
            return
        state = json.loads(self._state.read_bytes())
        is_edited = self.folder.exists() and working_tree_id(self._repository) != state["as_left"]
        if state["mended"] or is_edited:
            raise InputError(
                f"a bump of {self._recipe.name} has your edits in {self.folder}. Finish it "
                "with `bump --continue`, or discard them with `bump --abort`."
            )

    def discard(self) -> bool:
        """Returns whether a bump had stopped."""
        existed = self._state.exists()
        self._state.unlink(missing_ok=True)
        shutil.rmtree(self._root, ignore_errors=True)
        return existed

    def create(self, bump: BumpState, bases: Mapping[str, Tree], series: RebasedSeries) -> None:
        """Creates the tree for the first conflict, on top of its source's patches before it."""
        index = next(i for i, patch in enumerate(series.patches) if patch.status == "conflict")
        conflict = series.patches[index]
        before = (p for p in series.patches[:index] if p.source == conflict.source)
        earlier = [(os.fsencode(p.name), p.changes) for p in before if p.changes]
        self._save(bump)
        base = worktree.create_worktree(self.folder, bases[conflict.source], earlier)
        write_files(self.folder, conflict.changes)
        self._save(
            bump,
            conflict={
                "name": conflict.name,
                "sha256": conflict.original.sha256,
                "text": (conflict.patch.message + conflict.patch.diff).decode("latin-1"),
                "marked": any(map(has_markers, conflict.changes.values())),
                "base": base,
            },
            as_left=working_tree_id(self._repository),
        )

    def _save(self, bump: BumpState, conflict: object = None, as_left: str | None = None) -> None:
        # The token is not saved. The cached mirror is found by the URL without it.
        step = replace(bump.step, url=bump.step.url and redact(bump.step.url))
        state = {
            "step": asdict(step),
            "choices": asdict(
                replace(bump.choices, git=None, env=without_secrets(bump.choices.env))
            ),
            "mended": {digest: text.decode("latin-1") for digest, text in bump.resolved.items()},
            "conflict": conflict,
            "as_left": as_left,
            "source": bump.source,
        }
        write_whole(self._state, json.dumps(state).encode())

    def resume(self, patch_hashes: set[str]) -> BumpState:
        """Takes the tree's edits as the resolved patch, unless the patch file has changed since."""
        if not self._state.exists():
            raise InputError(f"no bump of {self._recipe.name} has stopped at a conflict")
        state = json.loads(self._state.read_bytes())
        resolved = {digest: text.encode("latin-1") for digest, text in state["mended"].items()}
        conflict = state["conflict"]
        if conflict and conflict["sha256"] in patch_hashes and self.folder.exists():
            resolved[conflict["sha256"]] = self._resolved_patch(conflict)
        step = state["step"]
        for key in ("commits", "dropped_commits"):
            step[key] = [Commit(**commit) for commit in step[key]]
        step = {key: tuple(v) if isinstance(v, list) else v for key, v in step.items()}
        choices = BumpOptions(**state["choices"])
        return BumpState(Step(**step), choices, resolved, state.get("source", ""))

    def _resolved_patch(self, conflict: dict[str, str]) -> bytes:
        work, base = working_tree_id(self._repository), conflict["base"]
        changes = worktree.changes_between(self._repository, base, work)
        if marked := [path for path, file in changes.items() if has_markers(file)]:
            raise PatchError(
                f"{listing(marked)} in {self.folder} still has conflict markers. "
                "Remove them, and run `bump --continue` again."
            )
        if ignored := worktree.ignored_files(self._repository):
            self._reporter.warn(f"git ignores {listing(ignored)}; `git add -f` adds it")
        if not changes and not conflict["marked"]:
            raise PatchError(
                f"{self.folder} has no change yet. Make the change of {conflict['name']} "
                "there by hand, or delete that patch."
            )
        if not changes:
            return b""
        undone = worktree.changes_between(self._repository, work, base)
        before = changed(Tree(self.folder), undone)
        path = self._recipe.patch_folder / conflict["name"]
        patch = with_changes(parse_patch(path, conflict["text"].encode("latin-1")), before, changes)
        return patch.message + patch.diff
