import torch

from build_tools.cases import Case


def case(name, operator=None, more=dict, **changes):
    settings = {"reference": lambda x: 2 * x, "tolerance": 1e-4, **changes}
    return Case(
        name=name,
        operators=operator or name,
        inputs=lambda: {"x": torch.randn(64), **more()},
        **settings,
    )


def into(name, operator=None, **changes):
    settings = {"reference": lambda x, out: out.copy_(2 * x), **changes}
    return case(name, operator, lambda: {"out": torch.zeros(64)}, **settings)


def change_the_result(x, out):
    import faults

    faults.into_declared(x, out).add_(1)


def reuses(x, table=None):
    return 2 * x, torch.ones(2) if table is None else table


def needs_a_package(x):
    import a_package_that_nobody_has

    return a_package_that_nobody_has(x)


CASES = [
    *map(case, ["crashes", "good", "chatty", "wrong", "drifting", "writes_input", "exits"]),
    *map(case, ["hangs", "unfaked", "misfaked", "library_writes"]),
    *map(case, ["ignores_offset", "refuses_offset", "refuses_obscurely"]),
    case("drifting <waived>", "drifting", waive={"repeat": "it counts its calls"}),
    case("falls_back", "good", call=lambda x: x + x),
    case("proves_nothing", "good", reference=lambda x: None),
    case("needs_the_feature", "good", feature="spare"),
    case("needs_a_package", "good", call=needs_a_package),
    into("into_declared"),
    into("into_undeclared"),
    into(
        "into_then_changed",
        "into_declared",
        call=change_the_result,
        reference=lambda x, out: out.__setitem__(..., 2 * x + 1),
    ),
    case("reuses_nothing", "reuses", reference=reuses),
    case("reuses", more=lambda: {"table": torch.randn(5)}, reference=reuses),
]
