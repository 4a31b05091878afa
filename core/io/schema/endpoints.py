"""Infer which two columns of a table are the edge endpoints."""

from collections.abc import Iterable
from functools import partial
from itertools import combinations

from core.data.key_matching import match_keys
from core.data.name_matching import normalize_name
from core.data.schema import AmbiguousInputError, Answer, Decision
from core.data.text_format import format_list
from core.errors import InputError
from core.io.id_matching import get_key_columns
from core.io.schema import column_names
from core.io.schema.edge_roles import infer_ticks_per_second, is_alias, is_time_column
from core.io.tables.cells import Cells
from core.io.tables.table import RawTable

SAMPLE_ROW_COUNT = 20_000
MAX_COLUMN_COUNT = 12
NON_ENDPOINT_NAMES = column_names.WEIGHT_NAMES | column_names.TYPE_NAMES | column_names.LABEL_NAMES - {"target"}


class EndpointCandidates:
    """The columns that could hold node ids, with their first values, and the rules that choose two of them."""

    def __init__(self, table: RawTable) -> None:
        has_index_column = len(table.names) > 2 and normalize_name(table.names[0]) in column_names.INDEX_NAMES
        self.table, self.names = table, table.names[has_index_column:]
        self.heads = {name: table[name].take_first(SAMPLE_ROW_COUNT) for name in self.names[:MAX_COLUMN_COUNT]}
        self.candidate_names = [
            name for name, head in self.heads.items() if _can_hold_node_ids(name, head, table.has_header)
        ]
        self.text_names = [name for name in self.candidate_names if self.heads[name].float_values is None]
        self.unique_values = {name: set(self.heads[name].text.unique().to_pylist()) for name in self.candidate_names}

    def infer_from_names(self, node_table: RawTable | None = None) -> Decision | None:
        """Choose columns named like source and target, payer and payee, or from_club and to_club.

        Of several pairs, such as names and ids, prefer the keys of `node_table`, then the most distinct values.
        """
        paired_names = {(first, second): flag for first, second, flag in column_names.find_paired_names(self.names)}
        shared_pairs = self._find_shared_pairs(paired_names)
        pairs = [
            pair
            for pair in shared_pairs
            if (paired_names[pair] and (self._get_head(pair[0]).float_values is None or column_names.is_id(pair[0])))
            or (column_names.is_bare_endpoint(pair[0]) and self._get_head(pair[0]).float_values is None)
            or any(self._are_equivalent(pair, other) for other in shared_pairs if other != pair)
        ]
        conventional = column_names.find_endpoint_names(self.names)
        if conventional and not any(self.table[name].is_fractional for name in conventional):
            is_mismatched = conventional not in paired_names and any(set(pair) & set(conventional) for pair in pairs)
            pairs = [pair for pair in pairs if column_names.is_bare_endpoint(pair[0]) or is_mismatched]
            pairs = pairs if is_mismatched else list(dict.fromkeys([conventional, *pairs]))
        if len(pairs) > 1:
            node_keys = [column.to_index() for column in get_key_columns(node_table)]

            def rank_pair(pair: tuple[str, str]) -> tuple[bool, int]:
                values = self._get_head(pair[0]).to_index().append(self._get_head(pair[1]).to_index()).unique()
                return not any(match_keys(values, keys).coverage > 0.5 for keys in node_keys), -len(values)

            pairs.sort(key=rank_pair)
        return Decision(list(pairs[0]), "going by their names") if pairs else None

    def find_paired_columns(self) -> list[tuple[str, str]]:
        """Return the columns with paired names, such as Team A and Team B, that share values other than amounts."""
        pairs = self._find_shared_pairs([pair[:2] for pair in column_names.find_paired_names(self.names)])
        return [
            (first, second)
            for first, second in pairs
            if self._get_head(first).float_values is None
            or column_names.is_id(first)
            or normalize_name(first).startswith(("from", "source", "src", "origin"))
        ]

    def _get_head(self, name: str) -> Cells:
        return self.heads[name] if name in self.heads else self.table[name].take_first(SAMPLE_ROW_COUNT)

    def _find_shared_pairs(self, pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """Return the `pairs` whose columns could hold ids, have 10 distinct values or more, and share some."""
        shared_pairs = []
        for pair in pairs:
            heads = [self._get_head(name) for name in pair]
            if all(_can_hold_node_ids(name, head, True) for name, head in zip(pair, heads, strict=True)):
                first, second = (set(head.text.unique().to_pylist()) for head in heads)
                if len(first | second) >= 10 and len(first & second) > 0.1 * min(len(first), len(second)):
                    shared_pairs.append(pair)
        return shared_pairs

    def _are_equivalent(self, pair: tuple[str, str], other: tuple[str, str]) -> bool:
        """Return whether `pair` and `other` are the same endpoints, one as names and the other as ids."""
        return set(pair).isdisjoint(other) and all(
            is_alias(self.table[name], self.table[other_name]) for name, other_name in zip(pair, other, strict=True)
        )

    def _drop_equivalent(self, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
        return pairs[:1] if len(pairs) == 2 and self._are_equivalent(*pairs) else pairs

    def infer_from_node_table(self, node_table: RawTable | None) -> Decision | None:
        """Choose the only two columns whose values are ids in a column of `node_table`.

        A column of small counts may also match, but with far fewer distinct values.
        """
        for ids in map(Cells.to_index, [] if node_table is None else node_table.find_key_candidates(50)):
            match_counts = {
                name: match_keys(self.heads[name].to_index().unique(), ids).matched_count
                for name in self.candidate_names
            }
            matching_names = [name for name, count in match_counts.items() if 2 * count > len(self.unique_values[name])]
            if len(matching_names) >= 2:
                second_largest_count = sorted(match_counts[name] for name in matching_names)[-2]
                matching_names = [name for name in matching_names if 2 * match_counts[name] > second_largest_count]
            if len(matching_names) == 2:
                return Decision(matching_names, "they hold the node table's ids")
        return None

    def infer_by_elimination(self) -> Decision | None:
        """Choose the only two columns that could hold ids."""
        pair = self.names if len(self.names) == 2 else self.candidate_names
        return Decision(list(pair), "no other columns could hold ids") if len(pair) == 2 else None

    def infer_from_entity_types(self) -> Decision | None:
        """Choose the only pair named after two entity types, such as user_id and item_id, or named like ids."""
        pairs = [pair for pair in combinations(self.candidate_names, 2) if column_names.is_bipartite_pair(*pair)]
        id_names = [
            name for name in self.candidate_names if column_names.is_id(name) and not self.heads[name].is_unique
        ]
        if len(id_names) == 2 or len(pairs) == 1:
            return Decision(id_names if len(id_names) == 2 else list(pairs[0]), "going by their names")
        return None

    def compute_overlap(self, first: str, second: str) -> float:
        """Return the Jaccard similarity of the values of the columns `first` and `second`."""
        first_values, second_values = self.unique_values[first], self.unique_values[second]
        return len(first_values & second_values) / max(len(first_values | second_values), 1)

    def find_overlapping_pairs(self) -> list[tuple[str, str]]:
        """Return the pairs of columns that have at least 10 distinct values each and share most of them."""
        if len(self.names) > MAX_COLUMN_COUNT:
            return []
        pairs = combinations([name for name in self.candidate_names if len(self.unique_values[name]) >= 10], 2)
        return self._drop_equivalent([pair for pair in pairs if self.compute_overlap(*pair) > 0.7])

    @property
    def has_row_ids(self) -> bool:
        return any(column_names.is_id(name) and self.table[name].is_unique for name in self.heads)

    def infer_from_shared_strings(self, shared_count_threshold: int = 0) -> Decision | None:
        """Choose the only pair of text columns with more than `shared_count_threshold` values in common."""
        overlaps = {
            (first, second): self.compute_overlap(first, second)
            for first, second in combinations(self.text_names, 2)
            if len(self.unique_values[first] & self.unique_values[second]) > shared_count_threshold
        }
        pairs = self._drop_equivalent([pair for pair in overlaps if overlaps[pair] >= max(overlaps.values()) / 3])
        return Decision(list(pairs[0]), "they hold the same ids") if len(pairs) == 1 else None

    def infer_from_rating_layout(self) -> Decision | None:
        """Without a header, choose the first two columns if only a rating and a Unix time follow, as in MovieLens."""
        if self.table.has_header or len(self.names) not in (3, 4) or self.candidate_names[:2] != self.names[:2]:
            return None
        first, second, *others = self.heads.values()
        ratings = [head for head in others if not infer_ticks_per_second(head.float_values)]
        max_level_count = min(20, first.unique_count / 2, second.unique_count / 2)
        if ratings[1:] or any(head.float_values is None or head.unique_count > max_level_count for head in ratings):
            return None
        return Decision(self.names[:2], "they come first, before a rating or a time")

    def infer_by_convention(self) -> Decision | None:
        """Without a certain header, assume the conventional order: source, target, then numbers.

        The first two columns must share ids, and no pair with as many distinct values may share far more. If they
        share none, choose the only pair that does.
        """
        if self.table.has_header and not self.table.is_header_uncertain:
            return None
        overlapping_pairs = [pair for pair in combinations(self.candidate_names, 2) if self.compute_overlap(*pair) > 0]
        default_pair = self.names[0], self.names[1]
        if default_pair not in overlapping_pairs:
            is_unambiguous = len(overlapping_pairs) == 1 and self.compute_overlap(*overlapping_pairs[0]) > 0.2
            return Decision(list(overlapping_pairs[0]), "they hold the same ids") if is_unambiguous else None
        min_unique_count = min(len(self.unique_values[name]) for name in default_pair)
        for pair in overlapping_pairs if len(self.table) >= 20 else ():
            has_enough_values = min(len(self.unique_values[name]) for name in pair) >= min_unique_count
            if has_enough_values and self.compute_overlap(*pair) > max(0.6, 1.5 * self.compute_overlap(*default_pair)):
                return None
        return Decision(list(default_pair), "they come first and hold the same ids")

    def infer_from_text_columns(self) -> Decision | None:
        """Without a header, choose the first two columns if they are the only candidates that hold text."""
        is_unambiguous = not self.table.has_header and self.text_names == self.names[:2]
        return Decision(self.text_names, "they come first, and the rest are numbers") if is_unambiguous else None

    def make_answers(self) -> list[Answer]:
        """Return up to four column pairs to offer as answers, by decreasing overlap."""
        pairs = sorted(combinations(self.candidate_names, 2), key=lambda pair: -self.compute_overlap(*pair))[:4]
        pair_examples = ([self.heads[name].get_examples()[:1] for name in pair] for pair in pairs)
        return [
            Answer(f"edges such as {' to '.join(format_list(example) for example in examples)}", {"ends": list(pair)})
            for pair, examples in zip(pairs, pair_examples, strict=True)
        ]


def _can_hold_node_ids(name: str, head: Cells, has_header: bool) -> bool:
    """Return False for measurements, times, weights, types, labels and unique edge ids."""
    if head.is_fractional or is_time_column(name, head) or normalize_name(name) in NON_ENDPOINT_NAMES:
        return False
    is_row_id = has_header and column_names.is_id(name) and head.is_unique
    return not (is_row_id and (head.is_sequential or column_names.get_entity_type(name) in ("", "edge")))


def infer_endpoints(table: RawTable, node_table: RawTable | None) -> Decision:
    """Choose the source and target columns of `table` by the first rule that applies, or raise AmbiguousInputError."""
    if len(table.names) < 2:
        raise InputError(f"{table.name} has only one column, and an edge list needs two: a source and a target.")
    candidates = EndpointCandidates(table)
    for rule in (
        partial(candidates.infer_from_names, node_table),
        partial(candidates.infer_from_node_table, node_table),
        candidates.infer_by_elimination,
        candidates.infer_from_entity_types,
        candidates.infer_from_shared_strings,
        candidates.infer_from_rating_layout,
        candidates.infer_by_convention,
        candidates.infer_from_text_columns,
    ):
        if decision := rule():
            return decision
    question = f"Cannot infer which two columns of {table.name} an edge joins."
    if answers := candidates.make_answers():
        raise AmbiguousInputError(question, answers)
    raise InputError(f"{question} Name them, as in --ends A,B. Its columns are {format_list(table.names, 10)}.", "ends")
