"""Which of two classes is the one to detect, where the user has not said."""

import re
from collections.abc import Sequence

from afaray.data.reading.text import folded

_YES = {
    "yes",
    "y",
    "true",
    "t",
    "1",
    "1.0",
    "+1",
    "+",
    "pos",
    "positive",
    "present",
    "presence",
    "ja",
    "oui",
    "si",
    "sí",
}
_NO = {"n", "false", "f", "0", "0.0", "-1", "-", "nein"}
_NEGATION = re.compile(r"(?<![a-z])(no|not|non|none|never|without|free|neg|negative|absent|absence)(?![a-z])")
_PREFIX = r"(no|not|non|un|in|ir|im)[ _-]?"
_HEALTHY = re.compile(
    r"(?<![a-z])(healthy|well|normal|benign|controls?|alive|living|survived|survivors?|ok|good|clean|legit(imate)?"
    r"|unaffected|uninfected|euthyroid)(?![a-z])"
)


def guess_positive(classes: Sequence[str], shares: Sequence[float]) -> int:
    """Yes, true, 1 and their like; else the class that is not a negation or a word for healthy; else the rarer."""
    names = [folded(name) for name in classes]
    # Beside 2, a 1 is only the first of two codes, and beside m an f is female.
    is_code = all(name.isdigit() for name in names) and "0" not in names
    says_yes = [name in _YES and not is_code for name in names]
    says_no = [name in _NO and set(names) != {"f", "m"} for name in names]
    negates = [
        bool(_NEGATION.search(name) or re.fullmatch(_PREFIX + re.escape(other), name))
        for name, other in zip(names, names[::-1], strict=True)
    ]
    healthy = [bool(_HEALTHY.search(name)) for name in names]
    if any(healthy):
        # "Not healthy" is the one to detect, though it is a negation.
        negates = [negated != is_healthy for negated, is_healthy in zip(negates, healthy, strict=True)]
        negates = healthy if negates[0] == negates[1] else negates
    for to_detect in (says_yes, [not each for each in says_no], [not each for each in negates]):
        if sum(to_detect) == 1:
            return to_detect.index(True)
    return int(shares[1] <= shares[0])
