"""Demangled names are c++filt's, and shortening keeps the part that a reader searches for."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from build_tools._binaries import demangle as module
from build_tools._binaries.demangle import demangle

# Kernels and imports of real wheels: CUTLASS, HIP, anonymous namespaces and the standard library.
SYMBOLS = Path(__file__).with_name("symbols.txt").read_text().split()
UNLIMITED = 10**9

needs_cxxfilt = pytest.mark.skipif(not shutil.which("c++filt"), reason="needs c++filt")


def cxxfilt(symbols):
    command = ["c++filt", "--no-verbose", "--no-recurse-limit"]
    result = subprocess.run(command, input="\n".join(symbols), text=True, capture_output=True)
    return result.stdout.splitlines()


@needs_cxxfilt
def test_a_name_matches_cxxfilt_or_is_marked_as_shortened():
    whole = 0
    for symbol, expected in zip(SYMBOLS, cxxfilt(SYMBOLS), strict=True):
        text = demangle(symbol, UNLIMITED)
        whole += text == expected
        assert text == expected or (text.endswith("...") and text[:-3] in expected), symbol
    assert 0.7 * len(SYMBOLS) < whole < len(SYMBOLS)


@needs_cxxfilt
def test_a_shortened_name_fits_and_keeps_its_start():
    for symbol, expected in zip(SYMBOLS, cxxfilt(SYMBOLS), strict=True):
        text = demangle(symbol)
        assert len(text) <= 120
        assert re.match(r"(void )?(\(anonymous namespace\)|[^<(])*", expected)[0][5:] in text


@pytest.mark.parametrize(
    ("longest", "expected"),
    [
        (60, "void ns::run<ns::Tile<ns::Shape<64, 8> >, true>(int, float)"),
        (55, "void ns::run<ns::Tile<ns::Shape<64, 8> >, true>(...)"),
        (50, "void ns::run<Tile<Shape<64, 8> >, true>(...)"),
        (43, "void ns::run<Tile<Shape<...> >, true>(...)"),
        (40, "void ns::run<Tile<...>, true>(...)"),
        (20, "void ns::run<Tile..."),
    ],
)
def test_the_least_useful_part_goes_first(longest, expected):
    assert demangle("_ZN2ns3runINS_4TileINS_5ShapeILi64ELi8EEEEELb1EEEvif", longest) == expected


def test_versions_and_other_names_are_kept():
    assert demangle("_Znwm@GLIBCXX_3.4") == "operator new(unsigned long)@GLIBCXX_3.4"
    for name in ("f", "memcpy@GLIBC_2.14", "_Zjunk", "", "_Z\udcff", "c_" * 200):
        assert demangle(name, 1000) == name


def test_without_libstdcxx_a_symbol_stays_mangled(monkeypatch):
    monkeypatch.setattr(module, "_libstdcxx", lambda: None)
    assert demangle("_Z3runv") == "_Z3runv"


def test_a_damaged_symbol_gives_a_short_answer():
    rng = random.Random(0)
    for symbol in rng.choices(SYMBOLS, k=200):
        at = rng.randrange(2, len(symbol))
        damaged = symbol[:at] + rng.choice(["", "E", "I", "S_", "99", "Dp"]) + symbol[at + 1 :]
        assert len(demangle(damaged)) <= 120
