"""The records of released versions, in tests/released."""

import json
import re

from helpers import REPOSITORY
from surface import json_shapes

RELEASES = sorted(path.parent for path in REPOSITORY.glob("tests/released/*/python_api.json"))
# The keys of these objects are names from the input.
_KEYED_BY_INPUT = re.compile(r"\.(features|source|nested|archs|size_by_arch|(added|removed)\[\])\.")


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def has_released_keys(scenario, run, printed):
    """Checks the JSON of a slow command in a test that runs it anyway, on its own input.

    Other input leaves other lists empty, so only the objects that are present are checked.
    """
    today = json_shapes.describe(0, printed)
    for release in RELEASES:
        shape = recorded(release, "json_shapes")[scenario][run]
        expected = {
            place: types
            for place, types in shape.items()
            if place.startswith(".") and not place.endswith("[]")
            if "object" in today.get(place.rpartition(".")[0], ())
            if today.get(place) != ["null"] and not _KEYED_BY_INPUT.search(place)
        }
        assert expected
        assert json_shapes.breaks(expected, today) == []
    return True
