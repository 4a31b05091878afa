"""Raw tables, and parsing of their cells as text, numbers, dates or lists."""
