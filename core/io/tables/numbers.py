"""Parse formatted numbers, with units, thousands separators and a decimal point or comma."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.io.tables.cells import FLOAT_PATTERN, MISSING_NUMBER_MARKERS, Cells, to_arrow

# Groups of mutually convertible units, each unit with its scale factor.
UNITS = (
    {"ng": 1e-9, "μg": 1e-6, "ug": 1e-6, "mcg": 1e-6, "mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6}
    | {"oz": 28.349523125, "lb": 453.59237, "lbs": 453.59237},
    {"nm": 1e-9, "μm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"μl": 1e-6, "ml": 1e-3, "mL": 1e-3, "cl": 1e-2, "dl": 0.1, "l": 1, "L": 1},
    {"ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600, "hour": 3600, "hours": 3600, "day": 86400, "days": 86400},
    {"kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12},
    {"Wh": 1, "kWh": 1e3, "MWh": 1e6},
)
_ATTACHED_UNIT_PATTERN = "|".join(unit for sizes in UNITS for unit in sizes if len(unit) > 1 or unit == "g")
_NUMERAL_PATTERN = r"[-+]?[\d.,](?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?"
_NUMBER_WITH_UNIT_PATTERN = (
    rf"^(?P<sign>[-+]?)(?P<before>[$€£¥]?) ?(?P<numeral>{_NUMERAL_PATTERN})"
    rf"(?P<after>| ?[%$€£¥]|{_ATTACHED_UNIT_PATTERN}| [^\d\s]{{1,8}})$"
)
DECIMAL_POINT_PATTERN = r"[-+]?(\d*\.(\d{1,2}|\d{4,})|0\.\d+|\d{4,}\.\d+|\d+(,\d{3})+\.\d+)"
DECIMAL_COMMA_PATTERN = r"[-+]?([\d. ']+,(\d{1,2}|\d{4,})|(0|\d{4,}|\d+([. ']\d{3})+),\d+)([eE][-+]?\d+)?"
AMBIGUOUS_DECIMAL_PATTERN = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def split_units(column: Cells) -> tuple[Cells, np.ndarray]:
    """Split `column` into numerals and units or currencies. The unit is "" for a bare number, None for other text."""
    text = pc.replace_substring(pc.utf8_normalize(column.text, "NFKC"), "−", "-")
    groups = pc.extract_regex(text, _NUMBER_WITH_UNIT_PATTERN)

    def join_groups(first: str, second: str) -> pa.ChunkedArray:
        separator = pa.scalar("", text.type)
        return pc.binary_join_element_wise(pc.struct_field(groups, first), pc.struct_field(groups, second), separator)

    units = pc.utf8_trim(join_groups("before", "after"), " ").to_numpy()
    return Cells(pc.coalesce(join_groups("sign", "numeral"), text)), units


def detect_decimal_mark(numerals: Cells) -> str | None:
    """Return "point" or "comma", whichever more of the unambiguous `numerals` have, or None if there are none."""
    point_count, comma_count = (
        numerals.match_pattern(pattern).sum() for pattern in (DECIMAL_POINT_PATTERN, DECIMAL_COMMA_PATTERN)
    )
    return "comma" if comma_count > point_count else "point" if point_count else None


def get_conversion_factor(unit: str, target_unit: str) -> float:
    """Return the factor from `unit` to `target_unit`, or NaN if there is none. A bare number ("") has factor 1."""
    if unit in (target_unit, ""):
        return 1.0
    return next(
        (scales[unit] / scales[target_unit] for scales in UNITS if unit in scales and target_unit in scales), np.nan
    )


def parse_numbers(column: Cells, unit: str | None = "", decimal: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return `column` in `unit` (float64, NaN if missing), and a mask of the cells that cannot be converted."""
    if column.float_values is not None and not (decimal == "comma" and column.is_text):
        return column.float_values, np.zeros(len(column), bool)
    codes, values = pd.factorize(column.to_series())
    numerals, units = split_units(Cells(to_arrow(values)))
    is_missing = values.str.lower().isin(MISSING_NUMBER_MARKERS)
    cells = _remove_thousands_separators(numerals.to_series(), decimal == "comma")
    parsed = to_arrow(cells.where(cells.str.fullmatch(FLOAT_PATTERN))).cast(pa.float64()).to_numpy()
    unit_codes, unique_units = pd.factorize(units)
    factors = [get_conversion_factor(cell_unit, unit or "") for cell_unit in unique_units]
    parsed = parsed * np.array([*factors, 1.0])[unit_codes]
    return np.append(parsed, np.nan)[codes], np.append(np.isnan(parsed) & ~is_missing, False)[codes]


def _remove_thousands_separators(cells: pd.Series, decimal_comma: bool) -> pd.Series:
    """Rewrite 1.234,5 (if `decimal_comma`) or 1,234.5 as 1234.5."""
    separator_pattern, decimal_pattern = (r"[. ']", ",") if decimal_comma else (r"[, ']", r"\.")
    has_separators = cells.str.fullmatch(rf"[-+]?\d{{1,3}}({separator_pattern}\d{{3}})+({decimal_pattern}\d*)?")
    if has_separators.any():
        cells = cells.mask(has_separators, cells.str.replace(separator_pattern, "", regex=True))
    return cells.str.replace(",", ".") if decimal_comma else cells
