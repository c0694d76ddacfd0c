"""What the names of files and columns say. All of `init`'s vocabulary is here."""

import re
from collections.abc import Container, Iterable
from typing import NamedTuple

Noun = tuple[str, ...]  # the stems of some words: `Order Items` and `orderItem` are one noun


def stem(word: str) -> str:
    """What a word's singular and plural share. It need not be a word."""
    word = {"people": "person", "vertices": "vertex"}.get(word, word)
    shorter = re.sub(r"(ies|ie)$", "y", word).rstrip("es")
    return shorter if len(shorter) > 1 else word


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


# In a file's name.
NODE_FILE = _stems("node vertex content entity")
EDGE_FILE = _stems("edge edgelist link relation relationship cite graph network")
SAMPLE_FILE = _stems("label sample case seed pair target class")
SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "dev": "val"}
SPLITS |= {"test": "test", "testing": "test"}
MONTHS = frozenset(
    [
        "jan",
        "feb",
        "mar",
        "apr",
        "may",
        "jun",
        "jul",
        "aug",
        "sep",
        "oct",
        "nov",
        "dec",
        "january",
        "february",
        "march",
        "april",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ]
)
_FILLERS = NODE_FILE | _stems("table tbl data feature attribute info list dim fact raw latest export all dataset")

# In a column's name.
_ID_WORDS = frozenset(["id", "ids", "key", "uuid", "guid", "fk", "pk", "sk", "idx", "index"])
_CODE_WORDS = frozenset(["number", "num", "no", "nr", "code"])  # account_no names an account, but zip_code is no id
_ENDS = dict.fromkeys(["source", "src", "from", "head", "origin", "orig", "subject", "start"], "source")
_ENDS |= dict.fromkeys(["target", "tgt", "dst", "dest", "destination", "to", "tail", "object", "end"], "target")
_GLUED_ID = re.compile(r"(\w+?)(id|key)")
_ENDS_LIKE_ID = re.compile(
    r"\w*(paid|valid|grid|fluid|liquid|acid|lipid|hybrid|void|roid)|aid|bid|solid|rapid|covid|monkey|hockey|turkey"
)
OWN_KIND_ROLES = _stems("parent manager supervisor boss mentor referrer inviter reply previous next report")
ROLES = OWN_KIND_ROLES | _stems(
    "friend follower followee followed following sender receiver recipient payer payee buyer seller owner creator "
    "caller callee citing cited child neighbor neighbour member author rater ratee winner loser assignee reviewer"
)
THINGS = _stems("user item product customer account movie device merchant shop card drug gene protein paper person")
TIME_WORDS = frozenset(["time", "timestamp", "ts", "date", "datetime", "step", "epoch", "unix", "at", "on"])
LATER_TIMES = frozenset(
    [
        "updated",
        "modified",
        "end",
        "ended",
        "closed",
        "last",
        "expires",
        "expiry",
        "deleted",
        "due",
        "until",
        "birth",
        "dob",
        "born",
        "birthday",
        "birthdate",
    ]
)
SPLIT_COLUMN = re.compile(r"split|fold|train_flag|set|subset|partition", re.IGNORECASE)
MASK_COLUMN = re.compile(r"(?P<split>\w+)_mask", re.IGNORECASE)
# The likeliest first. From GUESSED_LABEL on, they are no more than a guess.
_LABELS = [
    re.compile(pattern)
    for pattern in (
        r"labels?",
        r"\w+_labels?",
        r"(is_?)?(fraud|fraudulent|churn|churned|spam|laundering|illicit|anomaly|bot|fake)|outcome",
        r"class|target|y",
        r"is_\w+|\w+_(class|target)",
    )
]
GUESSED_LABEL = len(_LABELS) - 2


def words_of(name: str) -> list[str]:
    """In lower case: `sourceNodeId1` gives source, node, id and 1."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def noun_of(words: Iterable[str]) -> Noun:
    """What these words name, without those that could stand in any name."""
    return tuple(stem(word) for word in words if not word.isdigit() and stem(word) not in _FILLERS)


def says(name: str, vocabulary: frozenset[str]) -> bool:
    """Whether a name has one of these words."""
    return any(stem(word) in vocabulary for word in words_of(name))


class ColumnName(NamedTuple):
    """A column's name, taken apart. `from_account_id` is an id, a source, and names an account."""

    words: list[str]
    is_id: bool
    end: str | None  # "source" or "target"
    place: str | None  # what tells it from its twin, as in drug1 or person_b
    thing: list[str]  # the other words

    @staticmethod
    def of(name: str) -> "ColumnName":
        """Any name."""
        words = [piece for word in words_of(name) for piece in _unglued(word)]
        end = next((_ENDS[word] for word in words if word in _ENDS), None)
        places = [word for word in words if word.isdigit() or (len(words) > 1 and word in ("a", "b", "x", "y"))]
        rest = [word for word in words if word not in places]
        is_one_of_many = any(word.isdigit() and word not in ("0", "1", "2") for word in places)  # as id_07 is
        is_id = bool(rest) and (rest[-1] in _ID_WORDS or rest[0] in ("id", "fk")) and not is_one_of_many
        thing = [word for word in rest if word not in _ENDS and not (is_id and word in _ID_WORDS)]
        if len(thing) > 1 and thing[-1] in _CODE_WORDS:
            thing.pop()
        return ColumnName(words, is_id, end, places[-1] if places else None, thing)

    @property
    def noun(self) -> Noun:
        """What it names. That is nothing for `id`, `src` and `node1`."""
        return noun_of(self.thing)

    @property
    def is_role(self) -> bool:
        """Whether it says what the node is to the row, and not of which type it is."""
        return bool(self.noun) and self.noun[-1] in ROLES


def _unglued(word: str) -> list[str]:
    """`userid` is user and id."""
    glued = _GLUED_ID.fullmatch(word)
    if glued is None or word in _ID_WORDS or _ENDS_LIKE_ID.fullmatch(word):
        return [word]
    return [glued[1], glued[2]]


def likeness(noun: Noun, other: Noun) -> int:
    """How surely a column's noun names the other: 3 for the same, 2 for `home team` and `team`, 1 for `cust`, or 0."""
    if not (noun and other):
        return 0
    if "".join(noun) == "".join(other):
        return 3
    if noun[-len(other) :] == other:
        return 2
    return int(len(other) == 1 and other[0].startswith(noun[-1]))


def label_rank(name: str) -> int | None:
    """How much a column's name is that of a label, from 0 for the most. None if it is not."""
    spelled = "_".join(words_of(name))
    return next((rank for rank, pattern in enumerate(_LABELS) if pattern.fullmatch(spelled)), None)


def type_name(words: Iterable[str]) -> str:
    """A node type's name, in the singular: `order_items` gives `order_item`."""
    *others, last = [word for word in words if noun_of([word]) and word != "name"] or ["node"]
    return "_".join([*others, _singular(last)])


def _singular(word: str) -> str:
    if word in ("people", "movies", "series", "species", "news"):
        return {"people": "person", "movies": "movie"}.get(word, word)
    for plural, singular in ((r"(\w\w)ies", r"\1y"), (r"(\w+(ss|x|ch|sh|tus))es", r"\1"), (r"(\w+[^sui])s", r"\1")):
        if match := re.fullmatch(plural, word):
            return match.expand(singular)
    return word


def unused_name(name: str, taken: Container[str]) -> str:
    """The name, with a number after it if it is taken."""
    number = 2
    free = name
    while free in taken:
        free = f"{name}_{number}"
        number += 1
    return free
