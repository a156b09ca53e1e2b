"""Chooses the most portable ABI with which a fork passes the compiler's front end."""

from collections.abc import Iterator
from dataclasses import replace

from build_tools._backends import backend_of
from build_tools._commands.add.context import AddContext
from build_tools._commands.add.obstacles import Obstacle, api_of, comes_with_torch, obstacles_in
from build_tools._commands.add.trial import PlanOf, Trial, try_recipe
from build_tools._commands.add.verdict import Verdict
from build_tools._recipe.model import LIBTORCH_BACKENDS, Recipe
from build_tools._sources.history import LATEST
from build_tools._sources.releases import Releases
from build_tools._toolchains import libtorch
from build_tools._util import FetchError, counted, listing, log


def choose_abi(draft: Recipe, plan_of: PlanOf, context: AddContext) -> tuple[Recipe, Verdict]:
    recipe, verdict = _chosen(draft, plan_of, context)
    log.debug("choosing the %s ABI. %s", recipe.library.abi, verdict.reason)
    return recipe, verdict


def _chosen(draft: Recipe, plan_of: PlanOf, context: AddContext) -> tuple[Recipe, Verdict]:
    choices, backend = context.choices, draft.library.backend
    if choices.abi == "libtorch":
        tied = _try_libtorch(Trial(draft), plan_of, context)
        return tied.recipe, _verdict(tied, "--abi asks for the libtorch ABI.")
    minor = ".".join((choices.torch or draft.wheel.torch).split(".")[:2])
    recipe = replace(draft, wheel=replace(draft.wheel, torch=minor))
    can_fall_back = choices.abi == "auto" and backend in LIBTORCH_BACKENDS
    # Where patches are the only way on, the user needs every error.
    stable = try_recipe(recipe, plan_of, context, stops_early=can_fall_back)
    if not stable.errors or _absent_headers(stable):
        return stable.recipe, _verdict(stable)
    if not can_fall_back:
        why = "--abi rules out" if choices.abi == "stable" else f"The {backend} backend lacks"
        return stable.recipe, _verdict(stable, f"{why} the libtorch ABI.")
    try:
        return _compared(stable, _try_libtorch(stable, plan_of, context))
    except FetchError as error:
        why = f"To try the libtorch ABI, name a torch with --torch: {_sentence(str(error))}"
        return stable.recipe, _verdict(stable, why)


def _try_libtorch(stable: Trial, plan_of: PlanOf, context: AddContext) -> Trial:
    """With the first release that can be had for this backend."""
    draft, trials = stable.recipe, []
    for release in _releases(context):
        wheel, library = replace(draft.wheel, torch=release), replace(draft.library, abi="libtorch")
        recipe = replace(draft, wheel=wheel, library=library)
        trials.append(try_recipe(recipe, plan_of, context, stops_early=True, first=stable.failed))
        if not trials[-1].not_checked or context.choices.no_check:
            return trials[-1]
        context.cache.reporter.note(f"torch {release} is not used: {trials[-1].not_checked}")
    return trials[0]


def _releases(context: AddContext) -> Iterator[str]:
    """The installed torch may be of no use: it may lack the backend, or be on no index."""
    first = context.choices.torch or libtorch.installed_release()
    if first:
        yield first
        if context.choices.torch or context.options.toolchain == "system":
            return
    try:
        if (newest := Releases("torch", context.cache).resolve(LATEST)) != first:
            yield newest
    except FetchError:
        if not first:
            raise


def _compared(stable: Trial, tied: Trial) -> tuple[Recipe, Verdict]:
    """An error that the real headers cure is a gap in the bridge. Any other is the fork's own."""
    shared = {(error.path, error.line) for error in tied.errors}
    cured = [error for error in stable.errors if (error.path, error.line) not in shared]
    gaps = obstacles_in(cured)
    if tied.not_checked:
        gaps = tuple(gap for gap in gaps if not gap.needs_python)
    elif not gaps and set(stable.failed) <= set(tied.passed):
        gaps = tuple(Obstacle(e.path, e.line, e.message, False, e.message) for e in cured)
    if not gaps and tied.not_checked:
        why = f"The libtorch ABI was not checked: {_sentence(tied.not_checked)}"
        return stable.recipe, _verdict(stable, why)
    if not gaps:
        return stable.recipe, _verdict(stable, "The libtorch ABI does not help.", fails_both=True)
    verdict = _verdict(tied, f"The stable ABI is not enough for {listing(stable.failed)}.")
    gaps = tuple(replace(gap, needs_python=False) for gap in gaps)
    return tied.recipe, replace(verdict, obstacles=(*gaps, *verdict.obstacles))


def _verdict(trial: Trial, why: str = "", fails_both: bool = False) -> Verdict:
    """`why` says why no other ABI is used."""
    recipe, is_stable = trial.recipe, trial.recipe.library.abi == "stable"
    abi = "the stable ABI" if is_stable else f"the headers of torch {recipe.torch_release}"

    def with_why(finding: str) -> str:
        return " ".join((finding, why) if is_stable else (why, finding)).strip()

    if trial.not_checked:
        reason = f"The fork was not checked against {abi}: {_sentence(trial.not_checked)}"
        return Verdict("not checked", with_why(reason))
    if not trial.errors:
        units = counted(len(trial.passed), "unit")
        return Verdict("passed", with_why(f"The compiler's front end passes {units} with {abi}."))
    if headers := _absent_headers(trial):
        finding = (
            f"The fork includes {listing(headers, 4)}, which neither its sources nor the "
            "toolchain have."
        )
    else:
        finding = f"The compiler refuses {listing(trial.failed, 3)} with {abi}."
    compiler = backend_of(recipe).compiler
    advice = (compiler.advice(error.message, recipe) for error in trial.errors)
    finding = " ".join([finding, *dict.fromkeys(filter(None, advice))])
    # If torch's real headers fail too, only pybind's API can be a gap in the bridge.
    may_be_gap = is_stable and not fails_both
    obstacles = tuple(o for o in obstacles_in(trial.errors) if may_be_gap or o.needs_python)
    apis = {obstacle.api for obstacle in obstacles}
    others = tuple(error for error in trial.errors if api_of(error) not in apis)
    return Verdict("failed", with_why(finding), obstacles, others)


def _absent_headers(trial: Trial) -> list[str]:
    """Those that no ABI has."""
    missing = dict.fromkeys(error.missing_header for error in trial.errors)
    return [header for header in missing if header and not comes_with_torch(header)]


def _sentence(text: str) -> str:
    return text.rstrip(".") + "."
