"""Which hypothesis a column of a classifier's scores is for, going by how its name ends.

The name is the hypothesis, after any stem: `crowded`, `p_crowded`, `P(crowded)`, `probCrowded`,
`car-1.crowded`, or `class2` for the hypothesis 2. But `abnormal` is not for `normal`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from fusion_core.scenario.names import fold

CLOSERS = ")]}'\" "

# Where a word may begin: after a mark, at a capital, or where digits follow letters.
_WORD_START = re.compile(r"^|(?<=[\W_])|(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)")


def by_stem(names: Iterable[str], hypotheses: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each stem, its column for each hypothesis. The longest hypothesis that fits is taken."""
    known = {fold(hypothesis): hypothesis for hypothesis in hypotheses}
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        for start in (word.start() for word in _WORD_START.finditer(name)):
            ending = name[start:]
            if hypothesis := known.get(fold(ending)) or known.get(fold(ending.rstrip(CLOSERS))):
                found[name[:start].rstrip("._:/-([{'\" ")][hypothesis] = name
                break
    return dict(found)
