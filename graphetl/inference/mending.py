"""What to write instead, where the check shows that the data is too small or too dense for a usual choice.

None of it changes the graph, or leaves out a row.
"""

from graphetl.errors import Finding
from graphetl.inference.features import HASH_SLOTS
from graphetl.inference.remarks import Keys, Remarks, guessed
from graphetl.preparing.finishing import NOTHING_TO_FIT_ON
from graphetl.schema.render import plain
from graphetl.tasks.negative_draws import TOO_FEW_NEGATIVES


def mend(schema: Keys, problem: Finding, remarks: Remarks) -> bool:
    """Change the schema so that it no longer has this problem, if there is a way. Returns whether it did."""
    if problem.rule == TOO_FEW_NEGATIVES.name:
        reason = "no negatives are drawn, as some node is linked to all others; else leave it out, and set `negatives`"
        schema["samples"]["negatives"] = remarks.doubt(None, "the task", reason)
        return True
    message = problem.examples[0].message
    for section in ("nodes", "edges") if NOTHING_TO_FIT_ON in message else ():
        for name, table in schema[section].items() if schema[section] else ():
            if message.startswith(f"{section}.{name}.features."):
                return _hash_categories(table["features"])
    return False


def _hash_categories(features: Keys) -> bool:
    """A hash needs no fit."""
    fitted = {name: keys for name, keys in plain(features).items() if keys.get("transform") in ("category", "one_hot")}
    for name, keys in fitted.items():
        reason = "hashed, as no training sample reaches these rows; if one comes to, use `category`"
        features[name] = guessed(keys | {"transform": {"hash": HASH_SLOTS}}, reason)
    return bool(fitted)
