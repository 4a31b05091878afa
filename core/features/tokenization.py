"""Split text in any writing system into terms."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean: scripts that cannot be tokenised at spaces.
UNSEGMENTED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(f"[^ {UNSEGMENTED_SCRIPTS}]{{2,}}")
_CHARACTER_NGRAMS = re.compile(f"(?=([{UNSEGMENTED_SCRIPTS}]{{2}}))"), re.compile("[\u3400-\u9fff]")


def normalize_text(column: pd.Series) -> list[str]:
    """Reduce to lower-case letters, digits and single spaces. Arrow's regexes, unlike `re`, can match vowel signs."""
    text = pc.utf8_lower(pc.utf8_normalize(pa.array(column.astype("str").fillna(""), pa.large_string()), "NFKC"))
    return pc.replace_substring_regex(text, r"[^\pL\pM\pN]+", " ").to_pylist()


def tokenize_text(text: str) -> list[str]:
    """Split `text` into words; for unsegmented scripts, into character bigrams and single Chinese characters."""
    words = _WORD.findall(text)
    return (
        words if text.isascii() else words + [ngram for pattern in _CHARACTER_NGRAMS for ngram in pattern.findall(text)]
    )
