"""Common column names, and the rules that recognise them."""

from collections.abc import Iterator, Sequence

from core.data.name_matching import normalize_name, tokenize_name
from core.io.tables.table import LAYOUT_COLUMNS


def _make_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


WEIGHT_NAMES = _make_word_set("weight weights edgeweight w value count strength plays playcount listens")
SIGN_NAMES = _make_word_set("sign polarity sentiment rating trust vote stance correlation")
TIME_NAMES = _make_word_set("time times timestamp ts t date datetime when day year since unixtime epoch created sent")
TYPE_NAMES = _make_word_set(
    "type edgetype relation relationship relationtype relationshiptype interaction rel kind predicate"
)
LABEL_NAMES = _make_word_set("label labels class classes target y gt groundtruth classlabel classname")
GROUP_NAMES = _make_word_set("value group groups community club faction category outcome")  # weaker evidence of a label
CLASS_WORDS = _make_word_set("class category community group cluster type code id zip postcode")
SPLIT_NAMES = _make_word_set("split set subset partition fold")
SIDE_NAMES = _make_word_set("bipartite side mode type nodetype kind")
LAYOUT_NAMES = frozenset(LAYOUT_COLUMNS)
STYLE_NAMES = LAYOUT_NAMES | _make_word_set("color colour fill style selected timeset")
TEXT_NAMES = _make_word_set(
    "title description abstract summary text bio biography about comment comments review content body message"
)
LIST_NAMES = _make_word_set("feature features tags words indices keywords genres")
INDEX_NAMES = _make_word_set("index idx unnamed0 row rowid")
_ID_NAMES = _make_word_set("id ids uid uuid guid key node nodeid userid vertex identifier rootindex")
_DISPLAY_NAMES = _make_word_set("name names title username surname firstname lastname fullname email url")
_COMMON_NAMES = _ID_NAMES | INDEX_NAMES | _make_word_set("source target from to src dst weight label class name split")

# Entity types that can be the two sides of a bipartite graph, then roles that relate nodes of one type.
ENTITY_TYPES = _make_word_set(
    "user customer person member actor author reader buyer student employee patient player developer reviewer account "
    "item product movie film book song track artist album game paper article page document word term tag topic course "
    "event club group company business restaurant place venue project skill recipe ingredient drug disease gene "
    "protein plant pollinator video anime isbn asin sku listener viewer visitor shopper subscriber client guest "
    "voter donor investor store shop channel show podcast playlist app repo brand hotel"
)
_RELATION_ROLES = _make_word_set(
    "friend manager boss parent child neighbor neighbour partner peer other related similar contact mentor"
)
_REFERENCE_WORDS = _RELATION_ROLES | _make_word_set(
    "supervisor reports mother father sire dam spouse infector infected referrer referred inviter invited recruiter "
    "sponsor advisor reply replies predecessor successor prerequisite"
)
_NODE_WORDS = _make_word_set("node id vertex user person protein gene actor author account airport station address")
_STOP_WORDS = _NODE_WORDS | _make_word_set("name paper index idx no")
# (source names, target names) of endpoint columns. The ambiguous ones also occur in tables without edges.
_STANDARD_ENDPOINTS = _make_word_set("source src from orig"), _make_word_set("target dst dest tgt to")
_NEO4J_ENDPOINTS = _make_word_set("start"), _make_word_set("end")
_NUMBERED_ENDPOINTS = _make_word_set("1 a u i"), _make_word_set("2 b v j")
_AMBIGUOUS_ENDPOINTS = (
    _STANDARD_ENDPOINTS[0] | _make_word_set("head origin start u i"),
    _STANDARD_ENDPOINTS[1] | _make_word_set("tail destination end v j"),
)
_DIRECTED_ENDPOINTS = (
    _make_word_set("sender payer caller citing follower truster trustor lender referrer exporter regulator"),
    _make_word_set("receiver recipient payee callee cited followee followed trustee borrower referred importer"),
)
_DIRECTION_WORDS = (
    *[("source", word) for word in ("target", "dest", "destination")],
    *[("src", word) for word in ("dst", "dest", "tgt")],
    *[(word, "destination") for word in ("origin", "departure")],
    *[("from", "to"), ("origin", "dest"), ("orig", "dest"), ("start", "end"), ("sender", "receiver")],
)
_NUMBERING_WORDS = ("a", "b"), ("1", "2"), ("home", "away"), ("left", "right")


def is_id(name: str) -> bool:
    """Return whether `name` is that of an id or row-index column."""
    name_words = tokenize_name(name) or ("",)
    has_id_suffix = len(name_words) > 1 and name_words[-1] in ("id", "uuid", "key", "number", "no", "nr")
    has_id_prefix = len(name_words) > 1 and name_words[0] == "id"
    return normalize_name(name) in _ID_NAMES or normalize_name(name) in INDEX_NAMES or has_id_suffix or has_id_prefix


def is_display_name(name: str) -> bool:
    """Return whether `name` ends in a word such as name, title or email."""
    return (tokenize_name(name) or ("",))[-1] in _DISPLAY_NAMES


def is_time(name: str) -> bool:
    """Return whether `name` is that of a time column, such as timestamp or created_at."""
    return normalize_name(name) in TIME_NAMES or (tokenize_name(name) or ("",))[-1] in ("at", "date", "timestamp")


def is_coordinate(name: str) -> bool:
    """Return whether `name` is a coordinate of an expanded vector column, such as x[0]."""
    return name.endswith("]") and name[:-1].rpartition("[")[2].isdecimal()


def is_common_name(name: str) -> bool:
    """Return whether a cell with the text `name` is far more likely a column name than a value."""
    return "".join(tokenize_name(name)) in _COMMON_NAMES


def _strip_stop_words(name: str) -> str:
    return "".join(word for word in tokenize_name(name.partition("(")[0] or name) if word not in _STOP_WORDS)


def find_endpoint_names(columns: Sequence[str]) -> tuple[str, str] | None:
    """Return the two `columns` that are named like a source and a target, or None."""
    stems = {column: _strip_stop_words(column) for column in columns[:100]}
    node_stems = {column: stem for column, stem in stems.items() if not _NODE_WORDS.isdisjoint(tokenize_name(column))}
    for (source_names, target_names), candidate_stems in (
        (_STANDARD_ENDPOINTS, stems),
        (_NEO4J_ENDPOINTS, {column: stem for column, stem in stems.items() if column[:1] in ":_"}),
        (_NUMBERED_ENDPOINTS, node_stems),
        (_AMBIGUOUS_ENDPOINTS, stems if len(columns) <= 4 else node_stems),
        ((_DIRECTED_ENDPOINTS[0] | _STANDARD_ENDPOINTS[0], _DIRECTED_ENDPOINTS[1] | _STANDARD_ENDPOINTS[1]), stems),
    ):
        source_column = next((column for column, stem in candidate_stems.items() if stem in source_names), None)
        target_column = next((column for column, stem in candidate_stems.items() if stem in target_names), None)
        if source_column and target_column:
            return source_column, target_column
    return None


def find_paired_names(columns: Sequence[str]) -> Iterator[tuple[str, str, bool]]:
    """Yield pairs of `columns` whose names differ in one word, as from_club and to_club or Gene A and Gene B do.

    The third item tells whether the two words imply a direction.
    """
    columns_by_tokens = {tokenize_name(column): column for column in columns[:100]}
    for tokens, first in columns_by_tokens.items():
        for first_word, second_word in (*_DIRECTION_WORDS, *_NUMBERING_WORDS):
            if first_word in tokens:
                index = tokens.index(first_word)
                second, third = (
                    columns_by_tokens.get((*tokens[:index], word, *tokens[index + 1 :]))
                    for word in (second_word, {"b": "c", "2": "3"}.get(second_word, ""))
                )
                if second and not third:
                    yield first, second, (first_word, second_word) in _DIRECTION_WORDS


def is_bare_endpoint(name: str) -> bool:
    """Return whether `name` is one word, apart from words such as node, id and name: "from", "Name1" or "src_id"."""
    return sum(word not in _STOP_WORDS for word in tokenize_name(name)) <= 1


def is_reference(name: str, key_name: str) -> bool:
    """Return whether `name` refers to another row, as manager does, or as source_case_id does beside case_id."""
    words, key_words = set(tokenize_name(name)), set(get_entity_type(key_name).split())
    is_reference_name = words - _REFERENCE_WORDS - key_words <= _STOP_WORDS | {"by", "to", "in", "of"}
    return (is_reference_name and not words.isdisjoint(_REFERENCE_WORDS)) or (
        is_id(name) and bool(key_words) and key_words < words and not words.isdisjoint(("source", "from", "previous"))
    )


def are_distinct_roles(first: str, second: str) -> bool:
    """Return whether two endpoint names are unlike, as paper and reference are, unlike source and target or id_1."""
    names = [first, second]
    is_generic = find_endpoint_names(names) or any(not is_directed for *_, is_directed in find_paired_names(names))
    return not is_generic and min(map(len, names)) > 2 and not first.startswith("column ")


def is_directed_pair(first: str, second: str) -> bool:
    """Return whether two endpoint names imply a direction, as payer and payee or Neo4j's :START_ID do."""
    return (
        _strip_stop_words(first) in _DIRECTED_ENDPOINTS[0]
        or _strip_stop_words(second) in _DIRECTED_ENDPOINTS[1]
        or first.upper().startswith((":START_ID", "_START"))
    )


def get_entity_type(name: str) -> str:
    """Return the entity type in an id column's `name`: "user" for user_id, userId or Neo4j's :START_ID(User)."""
    entity_text = name.partition("(")[2] or name
    return " ".join(
        word for word in tokenize_name(entity_text) if word not in ("id", "ids", "name", "no", "number", "key", "idx")
    )


def is_role_pair(first: str, second: str) -> bool:
    """Return whether the names are roles of two nodes of one type, such as employee and manager."""
    return (
        not _RELATION_ROLES.isdisjoint((*tokenize_name(first), *tokenize_name(second)))
        or _strip_stop_words(first) in _DIRECTED_ENDPOINTS[0]
    )


def is_bipartite_pair(first: str, second: str) -> bool | None:
    """Return True for user_id and item_id, False for source and target or user_id and friend_id, None if unknown."""
    entity_types = get_entity_type(first), get_entity_type(second)
    first_words, second_words = (set(entity_type.split()) for entity_type in entity_types)
    if all(entity_type.startswith("column ") for entity_type in entity_types):  # default names: there is no header
        return None
    if "(" in first and "(" in second and first.startswith(":"):
        return entity_types[0] != entity_types[1]
    if first_words & second_words or is_role_pair(first, second) or find_endpoint_names([first, second]):
        return False
    return all(name.removesuffix("s") in ENTITY_TYPES or name in ENTITY_TYPES for name in entity_types) or None
