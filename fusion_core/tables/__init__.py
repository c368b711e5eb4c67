"""Reading CSV files as people save them.

CleverCSV finds the separator. A few rules are our own: titles above the header and rows of totals
are skipped, and decimal commas and R's row names (a name fewer than fields) are understood.
"""

from fusion_core.tables.columns import Columns, read_columns
from fusion_core.tables.layout import Table, open_table
from fusion_core.tables.numbers import LOG_OF_ZERO, score
from fusion_core.tables.observations import codes, distinct, labels, observations
from fusion_core.tables.spellings import Text

__all__ = [
    "LOG_OF_ZERO",
    "Columns",
    "Table",
    "Text",
    "codes",
    "distinct",
    "labels",
    "observations",
    "open_table",
    "read_columns",
    "score",
]
