import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools import InputError, parse_targets
from build_tools._targets.cuda import CudaTarget
from build_tools._targets.target import table

ALL_CUDA = [
    CudaTarget.of(int(number), variant, ptx)
    for number, row in table("cuda")["capabilities"].items()
    for variant in ("", "a", "f")
    for ptx in (False, True)
    if not variant or variant in row
]


def names(text, backend="cuda"):
    return [target.name for target in parse_targets(text, backend)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("9.0a;10.0a", ["sm_90a", "sm_100a"]),
        ("90a,100a", ["sm_90a", "sm_100a"]),
        ("sm_90a  sm_100a;", ["sm_90a", "sm_100a"]),
        ("SM_90A", ["sm_90a"]),
        ("sm90a", ["sm_90a"]),
        ("90a-real", ["sm_90a"]),
        ("90-virtual", ["compute_90"]),
        ("8.6+PTX", ["sm_86", "compute_86"]),
        ('"8.0 8.6 +ptx"', ["sm_80", "sm_86", "compute_86"]),
        ("10.0f", ["sm_100f"]),
        ("100f,103a", ["sm_100f", "sm_103a"]),
        ("9.0\u00a090", ["sm_90"]),
    ],
)
def test_cuda_spellings(text, expected):
    assert names(text) == expected


@pytest.mark.parametrize(
    ("text", "backend", "advice"),
    [
        ("9.0.a", "cuda", "sm_90a"),
        ("8", "cuda", "sm_80"),
        ("10", "cuda", "sm_100"),
        ("1030", "cuda", "sm_103"),
        ("sm_90f", "cuda", "sm_90a"),
        ("90a,oops", "cuda", "'oops'"),
        ("native", "cuda", "Name each target"),
        ("Hopper", "cuda", "sm_90a"),
        ("gfx950", "cuda", "rocm target"),
        ("gfx940", "cuda", "gfx942"),
        ("gfxgfx942", "rocm", "Did you mean 'gfx942'"),
        ("gfx940", "rocm", "Did you mean 'gfx942'"),
        ("gfx942:xnack", "rocm", "xnack"),
        ("gfx942:xnack+:xnack-", "rocm", "twice"),
        ("Ascend910B", "ascend", "ambiguous"),
        ("310P", "ascend", "A2"),
        ("90a", "cpu", "no archs"),
        ("90," * 2000, "cuda", "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_spellings_get_advice(text, backend, advice):
    with pytest.raises(InputError, match=advice):
        parse_targets(text, backend)


def test_rocm_features_are_kept():
    expected = ["gfx942:sramecc+:xnack-", "gfx950"]
    assert names("gfx942:sramecc+:xnack-;gfx950", "rocm") == expected
    assert names("GFX942:xnack-:sramecc+ gfx950", "rocm") == expected


def test_ascend_socs_become_generations():
    assert names("910B3 Ascend910B4-1 Ascend910_9382 Ascend950PR_9599", "ascend") == [
        "A2",
        "A3",
        "A5",
    ]


@pytest.mark.parametrize(
    ("name", "runs", "does_not"),
    [
        ("sm_80", [80, 86, 89], [75, 90]),
        ("sm_86", [86, 89], [80]),
        ("compute_86", [86, 90, 121], [80]),
        ("sm_90a", [90], [100]),
        ("compute_90a", [90], [100]),
        ("sm_100a", [100], [103]),
        ("sm_100f", [100, 103, 107], [101, 110, 120]),
        ("sm_101f", [101], [103]),
        ("sm_103f", [103, 107], [100]),
    ],
)
def test_which_devices_run_which_code(name, runs, does_not):
    [target] = parse_targets(name)
    assert [capability for capability in runs + does_not if target.runs_on(capability)] == runs


@given(st.lists(st.sampled_from(ALL_CUDA), unique=True), st.data())
def test_no_spelling_loses_a_target(targets, data):
    def spell(target):
        dotted = f"{target.number // 10}.{target.number % 10}{target.variant}"
        bare = f"{target.number}{target.variant}"
        forms = [f"{bare}-virtual"] if target.ptx else [dotted, bare, f"{bare}-real"]
        return data.draw(st.sampled_from([target.name, target.name.upper(), *forms]))

    separators = st.sampled_from([";", ",", " ", "  ", ", ", "\n"])
    text = "".join(spell(target) + data.draw(separators) for target in targets)
    assert list(parse_targets(text)) == targets


@given(
    st.text("0123456789.afsmgx_+-:;PT \u0663") | st.text(),
    st.sampled_from(["cuda", "rocm", "ascend"]),
)
def test_any_text_parses_to_canonical_names_or_is_refused(text, backend):
    try:
        parsed = names(text, backend)
    except InputError:
        return
    assert names(",".join(parsed), backend) == parsed
