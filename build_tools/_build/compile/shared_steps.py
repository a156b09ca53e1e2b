"""Takes the results of steps from the shared store without preprocessing, and puts them there.

A step has two entries. The first lists the files that it read when it last ran. The second has its
outputs, under a key with the hash of each such file and of each input from another step. Both keys
have all that the build folder compares: the commands, and the names of the files in the project.
"""

import functools
import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from build_tools._backends.step import Step
from build_tools._build.compile.incremental import StepResult, StepResults
from build_tools._build.compile.read_files import Digests
from build_tools._build.compile.step_file import launcher_code
from build_tools._build.context import Build
from build_tools._sharing.store import Entry, Store, entry_key
from build_tools._util import counted, log
from build_tools._util.files import sha256


class SharedSteps:
    def __init__(self, store: Store | None, results: StepResults, build: Build) -> None:
        # Nothing identifies the programs of a machine's own toolchain.
        self._store = store if build.toolchain.origin == "provisioned" else None
        self._results, self._build = results, build
        self._steps = {step.folder: step for step in results.steps}
        # Below these, a folder is named after its content. Either may be a link.
        kinds = [build.cache.root / kind for kind in ("toolchains", "sources")]
        self._folders = {f"<{path.name}>/": f"{path}/" for path in kinds}
        self._marks = {f"{p}/": f"<{path.name}>/" for path in kinds for p in (path, path.resolve())}

    def fetch(self, stale: Sequence[Step]) -> list[Step]:
        """Returns those that must still run."""
        if (store := self._store) is None or store.is_down:
            return list(stale)
        by_key, digests = {self._list_key(step): step for step in stale}, Digests()
        read: dict[str, dict[str, str]] = {}
        for key, entry in store.get([*by_key]):
            if not (isinstance(entry.about, list) and all(type(n) is str for n in entry.about)):
                store.reject(key, "it is not a list of files")
                continue
            step, names = by_key[key], map(self._here, entry.about)
            if (hashes := self._results.hashes(step, names, digests)) is not None:
                read[step.folder] = hashes
        left = {step.folder: step for step in stale}
        while ready := [left[name] for name in read if left[name].depends_on.isdisjoint(left)]:
            by_key = {self._outputs_key(step, read[step.folder]): step for step in ready}
            for key, entry in store.get([*by_key]):
                if self._restore(step := by_key[key], read[step.folder], entry):
                    log.debug("%s is taken from %s", step.title, store.title)
                    del left[step.folder]
                else:
                    store.reject(key, f"it does not have the outputs of {step.title}")
            for step in ready:
                del read[step.folder]
        if fetched := len(stale) - len(left):
            self._build.reporter.note(f"{counted(fetched, 'step')} from {store.title}")
        return [*left.values()]

    def share(self, ran: Collection[str]) -> None:
        """`ran` has folders. Any other step is sent only if the store lacks it."""
        if (store := self._store) is None or not store.takes_writes:
            return
        lists: dict[str, Callable[[], Entry]] = {}
        outputs: dict[str, Callable[[], Entry]] = {}
        new: list[str] = []
        for step in self._steps.values():
            result = self._results.result(step)
            if result and self._results.is_portable(step, result):
                keys = self._list_key(step), self._outputs_key(step, result.read)
                lists[keys[0]] = functools.partial(self._list_entry, result)
                outputs[keys[1]] = functools.partial(self._outputs_entry, step, result)
                new += keys if step.folder in ran else ()
        entries = outputs | lists
        wanted = [*new, *store.missing([*entries.keys() - new])]
        store.put({key: entries[key] for key in wanted})

    def _list_key(self, step: Step) -> str:
        settings = self._results.settings(step)
        del settings["id"]  # a hash with this machine's folders in it
        # They are ordered by the length of those folders.
        renames = sorted(map(self._as_text, settings.pop("renames")))
        tools = (sha256(launcher_code()), dict(self._build.toolchain.packages))
        return entry_key("files read", self._as_text(settings), renames, tools)

    def _as_text(self, settings: object) -> str:
        """The same on every machine."""
        text = json.dumps(settings, sort_keys=True)
        for folder, mark in self._marks.items():
            for spelling in (folder, re.escape(folder)):
                text = text.replace(json.dumps(spelling)[1:-1], mark)
        return text

    def _outputs_key(self, step: Step, read: Mapping[str, str]) -> str:
        inputs = {}
        for folder in step.depends_on:
            result = self._results.result(self._steps[folder])
            inputs[folder] = result and result.outputs
        files = sorted({(self._anywhere(name), digest) for name, digest in read.items()})
        return entry_key("outputs", self._list_key(step), files, inputs)

    def _list_entry(self, result: StepResult) -> Entry:
        return Entry(sorted(set(map(self._anywhere, result.read))))

    def _outputs_entry(self, step: Step, result: StepResult) -> Entry:
        folder = self._build.objects / step.folder
        files = {name: (folder / name).read_bytes() for name in step.outputs}
        return Entry(asdict(replace(result, id="", read={})), files)

    def _restore(self, step: Step, read: Mapping[str, str], entry: Entry) -> bool:
        about: Any = entry.about
        try:
            result = StepResult(**about | {"id": self._results.settings(step)["id"], "read": read})
        except TypeError:
            return False
        hashes = {name: sha256(content) for name, content in entry.files.items()}
        is_whole = hashes.keys() == set(step.outputs) and hashes == result.outputs
        if not (is_whole and self._results.is_portable(step, result)):
            return False
        self._results.restore(step, result, entry.files)
        return True

    def _anywhere(self, path: str) -> str:
        return _with_other_start(path, self._marks)

    def _here(self, path: str) -> str:
        return _with_other_start(path, self._folders)


def _with_other_start(path: str, starts: Mapping[str, str]) -> str:
    for old, new in starts.items():
        if path.startswith(old):
            return new + path[len(old) :]
    return path
