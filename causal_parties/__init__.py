"""P(y | do(x), z) from the diagrams and data of parties that share only some of their variables.

`protocol` lists the steps of a query, and `machines` turns them into messages.
"""

from causal_parties.machines import Asker, Responder
from causal_parties.party import Party, read_party, resolve_party
from causal_parties.query import Answer, Difference, Effort, Probability, Query
from causal_parties.record import recording
from causal_parties.together import answer_in_memory, check_links

__all__ = [
    "Answer",
    "Asker",
    "Difference",
    "Effort",
    "Party",
    "Probability",
    "Query",
    "Responder",
    "answer_in_memory",
    "check_links",
    "read_party",
    "recording",
    "resolve_party",
]
