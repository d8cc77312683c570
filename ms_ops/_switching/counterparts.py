"""The objects that the tables of twins and of supplied calls name.

They are looked up once, when the package is imported, so no patch can have replaced them yet.
"""

from __future__ import annotations

from typing import Any

from .. import _twins as twins
from . import supplied


def _by_built_in(kind: type) -> dict[Any, Any]:
    return {x.find_built_in(): x for x in twins.of_kind(kind) if x.find_built_in()}


#: From MindSpore's class to the declaration of its twin.
LAYERS: dict[type, twins.Layer] = _by_built_in(twins.Layer)
PRIMITIVES: dict[type, twins.Primitive] = _by_built_in(twins.Primitive)
#: From our class to MindSpore's.
BUILT_IN_CLASSES: dict[type, type] = {
    twin.find_ours(): built_in for built_in, twin in {**LAYERS, **PRIMITIVES}.items()
}

#: From MindSpore's function to ours.
TWIN_FUNCTIONS = {theirs: x.find_ours() for theirs, x in _by_built_in(twins.Function).items()}
#: From MindSpore's function to its row in the table of supplied calls. Methods are left out.
SUPPLIED_FUNCTIONS = {
    built_in: row
    for row in supplied.TABLE
    if not any(part[0].isupper() for part in row.path.split("."))
    and (built_in := twins.look_up("mindspore", row.path))
}
OUR_FUNCTIONS = {**{x: row.stand_in for x, row in SUPPLIED_FUNCTIONS.items()}, **TWIN_FUNCTIONS}
#: Of several names for one stand-in, the first has its signature.
BUILT_IN_FUNCTIONS = {ours: theirs for theirs, ours in reversed(OUR_FUNCTIONS.items())}
