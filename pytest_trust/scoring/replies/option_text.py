"""Which options of a multiple-choice question a reply gives by their text."""

import re

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.short import normalise_answer
from pytest_trust.scoring.replies.visible import EDGE, plain, sentences
from pytest_trust.scoring.replies.words import content_words

_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)*")
_LABEL_A = re.compile(r"(?<=\w )A\b")
# A reworded option must keep this share of its words.
_REWORDED = 0.8


def options_equal_to(text: str, options: dict[str, str], language: Language) -> set[str]:
    """Signs and case count first, because options can differ in nothing else: "x > 1" and "x < 1"."""
    for form in (_as_written, lambda each: _as_written(each).lower(), lambda each: _words(each, language)):
        said = form(text)
        if equal := {letter for letter, option in options.items() if said and form(option) == said}:
            return equal
    if _NUMBER.fullmatch(number := _as_written(text)):  # "1.57" for "θ = 1.57 rad"
        return {letter for letter, option in options.items() if _NUMBER.findall(option) == [number]}
    return set()


def option_line(text: str, options: dict[str, str]) -> set[str]:
    """The option whose letter and text are all of the text, whatever letters and signs that text has."""
    line = re.fullmatch(r"[(\[]?([A-Z])[.):\]]+(.+)", text)
    repeats = line and line[1] in options and _as_written(line[2]) == _as_written(options[line[1]])
    return {line[1]} if line and repeats else set()


def options_named_in(text: str, options: dict[str, str], language: Language) -> set[str]:
    """The options that the reply's opening or its last sentence asserts. What stands between is working."""
    parts = [part for part in sentences(text) if not part.endswith("?")]
    if not parts:
        return set()
    if equal := options_equal_to(parts[0], options, language):
        later = set().union(*(options_equal_to(part, options, language) for part in parts[1:]))
        return equal | later
    # A reply that goes through several options has to say which one it is, not just bring it up.
    surveys = len(parts) > 1 and len({letter for letter, _ in _mentions(text, options, language)}) > 1
    finished = len(parts) == 1 or re.search(r"[.!。]\W*$", parts[-1])
    concludes = finished and pattern(language, "<choice.conclusion>").match(parts[-1])
    candidates = [*(parts[-1:] if concludes else []), *parts[:2], *(parts[-1:] if finished else [])]
    for sentence in dict.fromkeys(candidates):
        if named := _asserted(sentence, options, language, surveys=surveys):
            return named
    if surveys:
        return set()
    if len(parts) <= 3 and all(len(_NUMBER.findall(option)) > 1 for option in options.values()):
        candidates.append(" ".join(parts))  # a question in parts, answered with a sentence for each
    for sentence in dict.fromkeys(candidates):
        if reworded := _reworded(sentence, options, language):
            return reworded
    return set()


def _asserted(sentence: str, options: dict[str, str], language: Language, *, surveys: bool) -> set[str]:
    if equal := options_equal_to(sentence, options, language):
        return equal
    # To a question that asks which statement is false, the reply quotes it and says so.
    if quoted := pattern(language, '<choice.statement>:? ?"([^"]+)"').search(sentence):
        return options_equal_to(quoted[1], options, language)
    named = set()
    for letter, mention in _mentions(sentence, options, language):
        before = mention.string[: mention.start()]
        clause = pattern(language, ",|<phrases.contrast>").split(before)[-1]
        denied = pattern(language, r"(?:<phrases.negation>|<choice.supposing>)(?: ?\w+){0,5} ?$").search(
            clause
        )
        wrong = pattern(language, " ?<choice.is_wrong>").match(mention.string, mention.end())
        pointed_to = not surveys or pattern(language, "<choice.points_to>").search(before)
        if pointed_to and not denied and not wrong:
            named.add(letter)
    return named


def _mentions(text: str, options: dict[str, str], language: Language) -> list[tuple[str, re.Match[str]]]:
    """Where each option's words stand in the normalised text, unless inside a longer option's."""
    if any(option.endswith(" A") for option in options.values()):  # the A of "Plan A" is no article
        text = _LABEL_A.sub("Å", text)
        options = {letter: _LABEL_A.sub("Å", option) for letter, option in options.items()}
    words = _words(text, language, comma=",")
    found = [
        (letter, match)
        for letter, option in options.items()
        if _is_distinctive(claim := _claim(option, language), language)
        for match in re.finditer(_phrase(_words(claim, language)), words)
    ]
    spans = {match.span() for _, match in found}
    return [
        (letter, match)
        for letter, match in found
        if not any(start <= match.start() and match.end() <= end for start, end in spans - {match.span()})
    ]


def _reworded(sentence: str, options: dict[str, str], language: Language) -> set[str]:
    """The options whose words the sentence has in another order, with all that sets them apart."""
    if pattern(language, "<phrases.negation>|<choice.supposing>|<choice.is_wrong>").search(sentence):
        return set()
    said = set(content_words(_words(sentence, language), language))
    wanted = {
        letter: set(content_words(_words(text, language), language)) for letter, text in options.items()
    }
    return {
        letter
        for letter, words in wanted.items()
        if len(words) > 1
        and not pattern(language, "<phrases.negation>").search(options[letter])
        and len(words & said) >= _REWORDED * len(words)
        and all(words - other and words - other <= said for key, other in wanted.items() if key != letter)
        and not any(_NUMBER.match(word) for word in words - said)
    }


def _claim(option: str, language: Language) -> str:
    """The option without its reason, and "top" for "the top one"."""
    claim = pattern(language, r"(?<=\w) <phrases.because>").split(option)[0]
    return pattern(language, r"(?<=\w) <choice.placeholder>\W*$").sub("", claim)


def _is_distinctive(option: str, language: Language) -> bool:
    """Options such as "a", "for" and "no" turn up in any sentence."""
    if pattern(language, r"\W*(?:[A-Za-z]|<phrases.negation>)\W*").fullmatch(option):
        return False
    return bool(content_words(option, language))


def _phrase(words: str) -> str:
    """These words, but not as part of a longer number."""
    return rf"(?<!\d[.,:/])(?<!-){EDGE}{',? '.join(map(re.escape, words.split()))}{EDGE}(?![.,:/]\d)"


def _as_written(text: str) -> str:
    return "".join(plain(text).split()).strip("\"'$").rstrip(".。!")


def _words(text: str, language: Language, comma: str = "") -> str:
    # A reply often leaves out an option's "$" or "%".
    with_units_apart = re.sub(r"(?<=\d)(?=[A-Za-z])", " ", re.sub("[$€£¥%]", "", plain(text)) or text)
    return normalise_answer(with_units_apart, language).replace(", ", f"{comma} ")
