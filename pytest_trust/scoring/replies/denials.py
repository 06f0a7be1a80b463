"""Which objects of an English sentence are said to be absent.

A denial reaches over one noun phrase and those that are listed with it: "no big dogs, cats or birds". After
"not", one verb may come first: "does not show a dog". So "a man who doesn't smile holds an umbrella" has an
umbrella. Each word becomes a letter for its part in this grammar, which is a regular expression.
"""

import re
from collections.abc import Sequence

# For the lists of fixtures/objects.toml. Besides: O an object, w another word, v one that ends like a verb.
LETTERS = {
    "of_a_noun": "N",
    "of_a_verb": "V",
    "auxiliary": "x",
    "indefinite": "a",
    "linking": "f",
    "either": "/",
    "having": "v",
    "stops": "s",
    "absent": "Z",
}
OBJECT, END = "O", "."

_NOUN = r"a*[wvO][wO]{0,3}v?"
_PHRASE = rf"{_NOUN}(?:f{_NOUN}){{0,2}}"
# A comma or an "and" can also start a clause, so a list takes an "or", three items or the sentence's end.
_LIST = rf"{_PHRASE}(?:(?:,{_PHRASE})*,?/{_PHRASE}|(?:,w?O)+,?&w?O|&w?O(?=\.))*"
_DENIED = re.compile(rf"N{_LIST}|Vx*(?:[wv](?:/[wv])?)??(?=[aO]){_LIST}|O(?:[,&/]+a?O){{0,9}}Z(?![aO])")


def letter_of(word: str) -> str:
    """For a word that is on no list."""
    if word in (",", "and"):
        return "," if word == "," else "&"
    if not word.isalnum():
        return END
    return "v" if re.search(r"(?:[^su]s|ing)$", word) else "w"


def denied(letters: Sequence[str]) -> set[int]:
    """The places that a denial covers."""
    return {place for found in _DENIED.finditer("".join(letters) + END) for place in range(*found.span())}
