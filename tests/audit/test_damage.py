"""Truncated and corrupt files give a report or a clear error."""

import contextlib
import struct
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from build_tools import InputError, audit

from helpers.foreign import cuda_library, make_wheel, messages
from helpers.rocm import code_object
from helpers.workspace import run_cli

FATBIN = struct.pack("<I", 0xBA55ED50)
SAMPLES = {
    "plain": lambda _: cuda_library("sm_90a"),
    "lz4": lambda _: packed("speed"),
    "zstd": lambda _: packed("size"),
    "amd": lambda _: code_object("k", "gfx950"),
    "wheel": lambda folder: make_wheel(folder, {"k.co": code_object("k", "gfx950")}).read_bytes(),
}
EXTREMES = st.sampled_from([b"\0" * 8, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\x01"])


def packed(mode):
    options = (f"--compress-mode={mode}", "-Xfatbin=-compress-all")
    return cuda_library("sm_100f sm_103a compute_90", *options)


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_truncated_file_is_refused(tmp_path, sample):
    whole, path = SAMPLES[sample](tmp_path), tmp_path / "cut"
    for length in (0, 3, 17, 63, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert run_cli("audit", path).refused(2, str(path))


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_corrupt_file_raises_no_unexpected_exception(tmp_path, sample):
    whole, path = SAMPLES[sample](tmp_path), tmp_path / "garbled"
    marks = [at for at in range(len(whole)) if whole[at : at + 4] in (FATBIN, b"\x7fELF")]
    headers = st.sampled_from([*marks, len(whole) - 160]).flatmap(
        lambda at: st.integers(at, at + 150)
    )
    places = headers | st.randoms(use_true_random=False).map(lambda r: r.randrange(len(whole)))
    refusals = []

    @settings(max_examples=300)
    @given(st.lists(st.tuples(places, EXTREMES | st.binary(min_size=1, max_size=4)), max_size=6))
    def check(edits):
        garbled = bytearray(whole)
        for at, new in edits:
            garbled[at : at + len(new)] = new
        path.write_bytes(garbled)
        refusals.append(True)
        with contextlib.suppress(InputError):
            refusals[-1] = not audit(path).as_json(kernels=True)["ok"]

    check()
    assert set(refusals) == {True, False}


def test_a_garbled_fat_binary_fails_its_wheel_by_name(tmp_path):
    files = {"a.so": cuda_library("sm_90a").replace(FATBIN, b"junk")}
    report = audit(make_wheel(tmp_path, files))
    assert messages(report, "damaged") == "a.so: its CUDA fat binary is corrupt"


def test_a_zip_past_the_limit_is_refused_before_it_is_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "huge.whl", "w") as archive:
        archive.writestr("a.so", "if this were read, its size would be found wrong")
        archive.filelist[0].file_size = 9 << 30
    assert run_cli("audit", tmp_path / "huge.whl").refused(2, "the limit of 8 GiB")
