"""The checks that every case gets. Each raises an error if it does not pass."""

import re
from collections.abc import Callable
from typing import Any

import torch

from . import tensors
from .judge import CheckFailedError
from .trial import Arguments, NotRunError, Trial
from .watch import Inspector, Watch, against_fake, against_schema, calls_of

_REPEATS = 3
_DELAY_CYCLES = 200_000_000  # about 0.1 s: far longer than the host needs to launch a call
_DELAY_PRODUCTS = 25  # about as long, where torch cannot sleep
_EXPLAINS_OFFSET = re.compile(r"(?i)\balign|\bunalign|\bmisalign|offset|contiguous")


def _result(trial: Trial) -> float:
    """Returns the largest relative error."""
    error = trial.require_close(trial.first)
    with calls_of(trial.python_functions) as called:
        called |= _watched(trial, None, trial.arguments()).called
    if missed := [name for name in trial.case.operator_names if name not in called]:
        raise CheckFailedError(f"the case never calls {', '.join(missed)}")
    return error


def _watched(trial: Trial, inspect: Inspector | None, arguments: Arguments) -> Watch:
    with Watch(trial.record, inspect) as watch:
        returned = trial.call(**arguments)
    trial.synchronize()
    given = tensors.tensors_in(arguments).values()
    for result in tensors.tensors_in(returned, "result").values():
        if not any(tensors.share_storage(result, argument) for argument in given):
            tensors.poison(result)
    if watch.problems:
        raise CheckFailedError("\n".join(dict.fromkeys(watch.problems)))
    return watch  # type: ignore[no-any-return]


def _read_only(trial: Trial) -> None:
    arguments = trial.arguments()
    _watched(trial, against_schema, arguments)
    if extra := [name for name in trial.changed(arguments) if name not in trial.expected.written]:
        raise CheckFailedError(f"the call writes {', '.join(extra)}, but the reference does not")


def _fake(trial: Trial) -> None:
    _watched(trial, against_fake, trial.arguments())


def _repeat(trial: Trial) -> None:
    for count in range(2, 2 + _REPEATS):
        outcome = trial.run(trial.call, trial.arguments())
        trial.require_same(outcome, f"on call {count}, ", exact=True)


def _stream(trial: Trial) -> None:
    """The inputs arrive late on a side stream, so work on any other stream sees blank inputs."""
    source, arguments = trial.arguments(), trial.arguments()
    side = _warmed_side_stream(trial)
    tensors.blank(arguments)
    trial.synchronize()
    with trial.runtime.stream(side):
        _keep_busy(trial)
        tensors.restore(arguments, source)
        outcome = trial.run(trial.call, arguments)
    trial.require_same(outcome, "on a side stream, ", trial.exact)


def _keep_busy(trial: Trial) -> None:
    if hasattr(trial.runtime, "_sleep"):
        trial.runtime._sleep(_DELAY_CYCLES)
        return
    square = torch.zeros(8192, 8192, dtype=torch.float16, device=trial.device)
    for _ in range(_DELAY_PRODUCTS):
        square = square @ square


def _warmed_side_stream(trial: Trial) -> Any:
    """A first call may load code or allocate, which waits for every stream."""
    side = trial.runtime.Stream(trial.device)
    arguments = trial.arguments()
    trial.synchronize()
    with trial.runtime.stream(side):
        trial.run(trial.call, arguments)
    trial.synchronize()
    return side


def _graph(trial: Trial) -> None:
    """It is captured on blank inputs, so only what the graph itself computes can be right."""
    source, arguments = trial.arguments(), trial.arguments()
    side, graph = _warmed_side_stream(trial), trial.new_graph()
    tensors.blank(arguments)
    with trial.runtime.graph(graph, stream=side):
        returned = trial.call(**arguments)
    for count in (1, 2):
        trial.synchronize()
        tensors.restore(arguments, source)
        graph.replay()
        outcome = trial.collect(returned, arguments)
        trial.require_same(outcome, f"on graph replay {count}, ", trial.exact)


def _compile(trial: Trial) -> None:
    call, backend = trial.call, trial.compile_backend
    torch.compiler.reset()
    compiled = torch.compile(lambda **arguments: call(**arguments), fullgraph=True, backend=backend)
    try:
        outcome = trial.run(compiled, trial.arguments())
    except Exception:
        _require_working_compiler(trial)
        raise
    trial.require_close(outcome, "under torch.compile, ")


def _require_working_compiler(trial: Trial) -> None:
    trial.synchronize()
    try:
        probe = torch.compile(lambda x: x.cos() + 1, backend=trial.compile_backend)
        probe(torch.ones(8, device=trial.device))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise NotRunError(
            f"torch.compile does not work on this machine: {cause}\n"
            "`--compile-backend aot_eager` needs no compiler."
        ) from None


def _unaligned(trial: Trial) -> None:
    for name in tensors.tensors_in(trial.inputs):
        when = f"with {name} one element later in its storage, "
        arguments = tensors.with_one_shifted(trial.arguments(), name)
        print(f"calling {when[:-2]}", flush=True)  # the only clue if the call crashes
        try:
            outcome = trial.run(trial.call, arguments)
        except Exception as error:
            _require_clear_error(trial, error, name, when)
        else:
            trial.require_close(outcome, when)


def _require_clear_error(trial: Trial, error: Exception, name: str, when: str) -> None:
    message = str(error).strip().partition("\n")[0]
    try:
        trial.synchronize()
    except Exception:
        raise RuntimeError(f"{when}the device faulted: {message}") from None
    names_it = re.search(rf"\b{re.escape(name.partition('[')[0])}\b", message)
    if not (names_it or _EXPLAINS_OFFSET.search(message)):
        raise CheckFailedError(f"{when}the error names neither it nor alignment: {message}")


RUNNERS: dict[str, Callable[[Trial], float | None]] = {
    "result": _result,
    "read-only": _read_only,
    "fake": _fake,
    "repeat": _repeat,
    "stream": _stream,
    "graph": _graph,
    "compile": _compile,
    "unaligned": _unaligned,
}
