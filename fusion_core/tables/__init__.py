"""Reading CSV files as people save them.

CleverCSV finds the separator. Three rules are our own: title rows above the header are skipped,
decimal commas are understood, and so are R's row names (one header name fewer than fields).
"""

from fusion_core.tables.columns import Columns, read_columns
from fusion_core.tables.layout import Table, open_table
from fusion_core.tables.observations import codes, distinct, labels, observations
from fusion_core.tables.spellings import Text

__all__ = [
    "Columns",
    "Table",
    "Text",
    "codes",
    "distinct",
    "labels",
    "observations",
    "open_table",
    "read_columns",
]
