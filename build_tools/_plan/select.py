"""Which targets a group of units compiles for, given what it declares and what was asked."""

from collections.abc import Sequence

from build_tools._backends.cuda import targets as cuda
from build_tools._backends.cuda.targets import CudaTarget
from build_tools._backends.target import Target
from build_tools._plan.request import Request


def select(
    declared: Sequence[Target], request: Request, native_only: bool
) -> dict[Target, tuple[Target, ...]]:
    """For each requested target, the targets to compile in answer to it; maybe none."""
    if not declared:
        return {target: (target,) for target in request.targets}
    offered = [target for target in declared if isinstance(target, CudaTarget)]
    answers: dict[Target, tuple[Target, ...]] = {}
    for wanted in request.targets:
        if isinstance(wanted, CudaTarget):
            assert request.cuda
            opted_in = not native_only and wanted in request.families
            answers[wanted] = _answer(wanted, offered, request.cuda, opted_in)
        else:
            same = any(processor(target) == processor(wanted) for target in declared)
            answers[wanted] = (wanted,) if same else ()
    return answers


def processor(target: Target) -> str:
    """A target's name without features such as `:xnack-`."""
    return target.name.partition(":")[0]


def combined(targets: Sequence[Target]) -> tuple[Target, ...]:
    nvidia = [target for target in targets if isinstance(target, CudaTarget)]
    return cuda.merged(nvidia) if nvidia else tuple(dict.fromkeys(targets))


def _answer(
    wanted: CudaTarget, declared: Sequence[CudaTarget], toolkit: str, opted_in: bool
) -> tuple[CudaTarget, ...]:
    # A declaration says which instructions the source uses. `a` has all of `f`, and `f` all of
    # plain, so the request itself will do whenever it has at least the declared ones.
    needs = {target.variant for target in declared if target.compiles_for(wanted.number)}
    if "" in needs or wanted.variant in needs or (needs and (wanted.variant == "a" or opted_in)):
        return (wanted,)
    if wanted.ptx:
        return ()
    if wanted.variant == "f":
        members = (t for t in declared if wanted.runs_on(t.number) and not t.ptx)
        return tuple(target for target in members if not target.lacking_in(toolkit))
    if not needs:
        return ()
    richer = (CudaTarget.of(wanted.number, variant) for variant in ("fa" if "f" in needs else "a"))
    return tuple(target for target in richer if not target.lacking_in(toolkit))[:1]
