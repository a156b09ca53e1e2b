"""What a step reads from a compiler's output, checked against the compiler."""

import os
import subprocess
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from build_tools._backends.cuda import nvcc_stages
from build_tools._build.children.step import depfile_names, may_embed_files

from helpers.wheels import output_of

# A name cannot hold a quote or a line end in an include, and make cannot spell a last backslash.
NAMES = st.text("ab #$:\\\t%é\udce9", max_size=6).map(lambda name: f"h{name}.h")
OTHER_CODE = st.sampled_from(
    [
        "char quote = '\"';",
        "char escaped = '\\\"';",
        "int large = 1'000;",
        'auto raw = R"x(" )" \n)x";',
        'auto path = "a\\\\";',
        "struct Set { void include(); }; void use(Set set) { set.include(); }",
        '\n# 7 "some/.include/incbin.h"\n',
    ]
)


@settings(max_examples=40)
@given(st.lists(NAMES, min_size=1, max_size=12, unique=True))
def test_depfile_names_are_those_that_gcc_read(names):
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            Path(folder, name).touch()
        includes = "".join(f'#include "{name}"\n' for name in names)
        Path(folder, "unit.c").write_bytes(os.fsencode(includes))
        output_of("gcc", "-nostdinc", "-M", "-MP", "-MF", "read.d", "unit.c", cwd=folder)
        assert depfile_names(Path(folder, "read.d").read_bytes()) == ["unit.c", *names]


@settings(max_examples=40)
@given(
    st.lists(OTHER_CODE, unique=True),
    st.sampled_from([".incbin", ".INCBIN", ".include", ".ascii"]),
    st.integers(0, 7),
    st.sampled_from(['"{}"', 'R"({})"', '\n# 3 "macro.h" 3\n"{}"']),
)
def test_embedding_is_found_when_the_assembler_opens_a_file(before, directive, cut, literal):
    pieces = " ".join(map(literal.format, (directive[:cut], directive[cut:])))
    code = f'{" ".join(before)} asm({pieces} " \\"missing\\"");\n'.encode()
    command = ["g++", "-c", "-x", "c++", "-", "-o", os.devnull]
    compiler = subprocess.run(command, input=code, capture_output=True, check=False)
    assert compiler.returncode == 0 or b"missing" in compiler.stderr
    assert may_embed_files(code) == (compiler.returncode != 0)


def test_each_stage_of_nvcc_13_3_ends_as_sccache_expects():
    """The order of the words is that of `nvcc --dryrun` in CUDA 13.3."""
    commands = [
        "gcc -D__CUDA_ARCH_LIST__=900 -E kw_unit.cu -o kw_unit.cpp4.ii",
        "cudafe++ --gen_c_file_name kw_unit.cudafe1.cpp --simt-only kw_unit.cpp4.ii",
        "gcc -E kw_unit.cu -o kw_unit.cpp1.ii",
        "cicc -arch compute_90 kw_unit.cpp1.ii --simt-only -o kw_unit.ptx",
        "ptxas -arch=sm_90 kw_unit.ptx -o kw_unit.cubin",
        "fatbinary --image3=kind=elf,sm=90,file=kw_unit.cubin",
        "gcc -c kw_unit.cudafe1.cpp -o unit.o",
    ]
    [chain] = nvcc_stages._split([tuple(line.split()) for line in commands]).archs
    assert [" ".join(command) for command in chain.commands[1:]] == [
        "cicc -arch compute_90 --simt-only kw_unit.cpp1.ii -o kw_unit.ptx",
        commands[4],
    ]
