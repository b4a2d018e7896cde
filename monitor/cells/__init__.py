"""Typing of single columns.

Each result depends on the cell and the formats alone, never on the cell's neighbours or on the column's type.
A cell that is already typed means the same under any formats, and so does its text from `canonical_text`.
"""

from oddlot._monitor.cells.numbers import parse_numbers
from oddlot._monitor.cells.text import canonical_text, parse_labels
from oddlot._monitor.cells.times import TIME, parse_times

__all__ = ["TIME", "canonical_text", "parse_labels", "parse_numbers", "parse_times"]
