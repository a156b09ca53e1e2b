"""`#if` conditions, against gcc."""

import re
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from build_tools._cxx.conditions import Macros

ATOMS = st.sampled_from(["ON", "OFF", "SEVEN", "0", "7L", "defined(ON)", "defined OFF", "__OPEN"])
CONDITIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        inner.map("!{}".format),
        inner.map("({})".format),
        st.tuples(inner, st.sampled_from(["&&", "||", "==", ">=", "<", "+"]), inner).map(" ".join),
    ),
    max_leaves=6,
)


@given(st.lists(CONDITIONS, min_size=1, max_size=8), st.sampled_from(["-D__OPEN=3", "-U__OPEN"]))
def test_a_condition_is_judged_as_gcc_does_or_left_open(conditions, unknown):
    text = "".join(f"#if {condition}\n1\n#else\n0\n#endif\n" for condition in conditions)
    command = ["g++", "-E", "-P", "-DON", "-DSEVEN=7", unknown, "-xc++", "-"]
    said = subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout
    macros = Macros(lambda name: None if name == "__OPEN" else False)
    macros.define("ON", "1")
    macros.define("SEVEN", "7")
    for condition, truth in zip(conditions, said.split(), strict=True):
        is_plain = not re.search(r"__OPEN|\+|[=<].*[^=><]\s[=><]", condition)
        assert macros.is_true(condition) in (truth == "1", *[None] * (not is_plain))
