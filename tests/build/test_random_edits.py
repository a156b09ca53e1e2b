"""After any edits, an incremental or cached wheel is the one that a clean build gives."""

import collections
import shutil

import pytest

from helpers.editing import Builder, Editor, State, damage

DAMAGEABLE = (
    "builds/*/objects/*.cpp-*/*",
    "builds/*/objects/*",
    "builds/*/project/**/*",
    "sccache/*/*/*",
    "wheels/*/*",
)


class Trial:
    """Two checkouts that share a cache. Each sequence starts where the last one ended."""

    def __init__(self, root, sccache):
        self.checkouts = [Builder(root / name, root / "cache") for name in ("here", "there")]
        self.clean = Builder(root / "clean", root / "clean cache")
        # Only so that the bridge, which no edit reaches, compiles once.
        if sccache.exists():
            shutil.copytree(sccache, root / "cache/sccache")
        assert self.checkouts[0].build(State(), "wheels")
        shutil.copytree(root / "cache/sccache", self.clean.cache / "sccache")
        assert self.clean.build(State(), "objects")
        self.editor = Editor(0)
        self.last_sound = State()
        self.clean_wheels = {}
        self.counts = collections.Counter()

    def run_sequence(self, seed):
        random = self.editor.random
        random.seed(seed)
        for left in reversed(range(random.randint(2, 4))):
            self.counts[self.editor.edit()] += 1
            if left == 0 or random.random() < 0.1:
                self._compare(self.editor.history[-1], seed)

    def _compare(self, state, seed):
        random = self.editor.random
        builder = self.checkouts[random.random() < 0.1]
        paths = sorted(p for p in builder.cache.glob(random.choice(DAMAGEABLE)) if p.is_file())
        position, how = random.random(), random.choice(["flip", "truncate", "delete"])
        if random.random() < 0.2 and paths:
            damage(paths[int(position * len(paths))], how)
            self.counts["damaged cache files"] += 1
        wheel = builder.build(state, random.choice(["wheels", "wheels", "objects"]))
        if repr(state) not in self.clean_wheels:
            self.clean_wheels[repr(state)] = self.clean.clean_build(state)
        is_same = wheel == self.clean_wheels[repr(state)]
        assert is_same, f"sequence {seed}: {self.editor.history[-5:]}: {builder.last}"
        if wheel is None:
            self.counts["refused by both"] += 1
            self.editor.history.append(self.last_sound)
        else:
            self.counts["incremental" if builder.last.timings else "taken whole"] += 1
            self.last_sound = state


@pytest.mark.parametrize("sequences", [5, pytest.param(500, marks=pytest.mark.full)])
def test_random_edits_give_the_same_wheel_as_a_clean_build(tmp_path, cache, sequences):
    trial = Trial(tmp_path, cache / "sccache")
    for seed in range(sequences):
        trial.run_sequence(seed)
        print(f"{seed + 1} sequences: {dict(trial.counts)}")
    assert trial.counts["incremental"] >= sequences / 2
    if sequences > 5:  # the clean builds took no short cut that shows
        from_nothing = Builder(tmp_path / "new", tmp_path / "new cache")
        is_same = (
            from_nothing.build(trial.last_sound, "none")
            == trial.clean_wheels[repr(trial.last_sound)]
        )
        assert is_same
