import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools import InputError, Lock, load_lock, load_recipe, recipe_names
from build_tools._recipe.lock import drift, write_lock

from helpers import REPOSITORY

WORDS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1).filter(
    lambda text: text == text.strip()
)
LISTS = st.lists(WORDS, max_size=3).map(tuple)


@given(LISTS, st.dictionaries(WORDS, WORDS, max_size=3), st.dictionaries(WORDS, LISTS, max_size=2))
def test_lock_survives_a_round_trip(workspace, units, patches, operators):
    lock = Lock(units=units, patches=patches, operators=operators)
    write_lock(workspace.load(), lock)
    assert load_lock(workspace.load()) == lock


def test_drift_lists_each_difference():
    old = Lock(units=("a.cu", "b.cu"), source={"commit": "1"}, patches={"x.patch": "0"})
    new = Lock(units=("b.cu", "c.cu"), source={"commit": "2"})
    assert drift(old, new) == [
        "units: removed a.cu",
        "units: added c.cu",
        "source.commit: 1 became 2",
        "patches: removed x.patch",
    ]


def test_feature_set_is_stored_only_if_it_changes_the_operators():
    lock = Lock().with_operators("default", ("f",))
    assert lock.with_operators("+dense", ("f",)) == lock
    assert Lock().with_operators("+dense", ("f",)) == lock
    assert lock.with_operators("+dense", ("f", "g")).operators["+dense"] == ("f", "g")


@pytest.mark.parametrize(
    "text",
    [
        "format = 1\n<<<<<<< HEAD\n",
        "format = 1\nunits = {}",
        'format = 1\n[toolchains.cpu]\nspecs = []\npackages = {"../../x-1-0.conda" = "00"}',
        'format = 1\n[toolchains.cpu]\nspecs = []\npackages = {"noarch/x-1-0.conda" = "00"}',
    ],
)
def test_damaged_lock_is_refused_with_advice(workspace, text):
    workspace.lock_path.write_text(text)
    with pytest.raises(InputError, match=r"(?s)kernel\.lock.*delete it"):
        load_lock(workspace.load())


# A build writes the lock, and npu_sfa has never been built with CANN.
@pytest.mark.parametrize("name", sorted({*recipe_names(REPOSITORY)} - {"npu_sfa"}))
def test_shipped_lock_opens_and_contains_no_url(name):
    recipe = load_recipe(name, REPOSITORY)
    assert load_lock(recipe).operators["default"]
    assert "://" not in recipe.lock_path.read_text()
