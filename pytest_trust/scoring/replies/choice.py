"""The parser for multiple-choice questions, by letter or by an option's text."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.final_answer import after_statement, answer_text, last_line
from pytest_trust.scoring.replies.parsed import REFUSED, UNPARSED, Parsed
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.refusal import REFUSAL, cannot_tell, clauses
from pytest_trust.scoring.replies.short import normalise_answer
from pytest_trust.scoring.replies.visible import EDGE, plain, sentences
from pytest_trust.scoring.replies.words import content_words
from pytest_trust.scoring.replies.yes_no import read_verdict

_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)*")
_LABEL_A = re.compile(r"(?<=\w )A\b")
# A reworded option must keep this share of its words.
_REWORDED = 0.8

_ENDS = r"(?= ?(?:[),:;!。\]\"'$\n]|\.(?!\w)|- |\(|$))"
# A capital that a word follows may be an article, a pronoun or a name: "A dog", "I think", "B cells".
_LETTER = (
    rf"(?:<choice.option> ?)?(?:[(\[] ?[A-Za-z] ?[)\]]|[\"'$]?{EDGE}[A-Za-z]{_ENDS}"
    rf"|{EDGE}[A-Z](?= ?(?:/|<choice.after_letter>|<phrases.because>|<phrases.or>|<phrases.and>)))"
    rf"|<choice.option> ?[A-Z]{EDGE}"
)
_BARE = r"\W*([A-Za-z])\W*"
_ONLY_LETTERS = r"\W*[A-Z](?:\W+[A-Z])+\W*"
# "The answer is B"
_STATED = rf"<phrases.answer_is>[\s:,]*(?:<phrases.leaning> ?)?(?P<letter>{_LETTER}|[B-HJ-Z]{EDGE})"
# "B. dog"
_OPENING = rf"(?:<phrases.preamble>\W*)*(?:<phrases.leaning>,? ?)?(?P<letter>{_LETTER})"
# "(B)", "option B", "B is correct", or "B." at the start of a line
_MARKED = (
    rf"(?P<letter>(?<![A-Za-z\d_^])\([A-Z]\)|<choice.option> ?\(?[A-Z]{EDGE}\)?"
    rf"|(?<=\n)[A-Z][.):]|(?<=[^\w(][ :])(?<!\b[A-Z], )[A-Z]\)|{EDGE}[A-Z](?= ?<choice.is_right>))"
)
# "The best fit is:", and on the next line "(B) ...", with no further letter
_ANNOUNCED = r"<choice.points_to>:\s*\n(?P<letter>\([A-Z]\)|[A-Z][.)] )(?![\s\S]*(?:\n[A-Z][.):]|\([A-Z]\)))"
# "... so it is B."
_CLOSING = r"<choice.points_to>[\s:]*(?P<letter>[\"']?[A-Z])[\"']?(?:, ?<phrases.negation>|[.。!]?$)"
# "(a) ... (b) ..." answers the parts of a question.
_PARTS = re.compile(r"\(?a[.)] .*\s\(?b[.)] ", re.DOTALL)
# What follows a letter in a hedge: ", B" at once, or "or B" later in the sentence.
_ANOTHER = rf"\W*(?:[,/&]|<phrases.or>|<phrases.and>) ?(?:<phrases.hedge> )?(?P<letter>{_LETTER})"
_ALTERNATIVE = rf"[^.\n]{{0,200}}?<phrases.or> ?(?:<phrases.hedge> )?(?P<letter>{_LETTER})"
_DECLINING = rf"{REFUSAL}|<refusal.no_guess>"


def options_equal_to(text: str, options: dict[str, str], language: Language) -> set[str]:
    """Returns the options equal to the text. Signs and case count first: "x > 1" is not "x < 1"."""
    for form in (_as_written, lambda raw: _as_written(raw).lower(), lambda raw: _words(raw, language)):
        said = form(text)
        if equal := {letter for letter, option in options.items() if said and form(option) == said}:
            return equal
    if _NUMBER.fullmatch(number := _as_written(text)):  # "1.57" for "θ = 1.57 rad"
        return {letter for letter, option in options.items() if _NUMBER.findall(option) == [number]}
    return set()


def option_line(text: str, options: dict[str, str]) -> set[str]:
    """Returns the option whose letter and text make up the whole text, whatever letters and signs it has."""
    line = re.fullmatch(r"[(\[]?([A-Z])[.):\]]+(.+)", text)
    repeats = line and line[1] in options and _as_written(line[2]) == _as_written(options[line[1]])
    return {line[1]} if line and repeats else set()


def options_named_in(text: str, options: dict[str, str], language: Language) -> set[str]:
    """Returns the options asserted in the reply's opening or last sentence. The rest is taken as working."""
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
    """Returns each option's matches in the normalised text, except those inside a longer option's."""
    if any(option.endswith(" A") for option in options.values()):  # the A of "Plan A" is no article
        text = _LABEL_A.sub("Å", text)
        options = {letter: _LABEL_A.sub("Å", option) for letter, option in options.items()}
    words = _words(text, language, comma=",")
    found = [
        (letter, match)
        for letter, option in options.items()
        if _is_distinctive(claim := _claim(option, language), language)
        for match in _places(_words(claim, language), words)
    ]
    spans = {match.span() for _, match in found}
    return [
        (letter, match)
        for letter, match in found
        if not any(start <= match.start() and match.end() <= end for start, end in spans - {match.span()})
    ]


def _reworded(sentence: str, options: dict[str, str], language: Language) -> set[str]:
    """Returns the options whose words the sentence has in any order, including all that sets them apart."""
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
    """Returns the option without its reason or placeholder: "the top one" loses "one"."""
    claim = pattern(language, r"(?<=\w) <phrases.because>").split(option)[0]
    return pattern(language, r"(?<=\w) <choice.placeholder>\W*$").sub("", claim)


def _is_distinctive(option: str, language: Language) -> bool:
    """Returns whether an option can be searched for. "a", "for" and "no" turn up in any sentence."""
    if pattern(language, r"\W*(?:[A-Za-z]|<phrases.negation>)\W*").fullmatch(option):
        return False
    return bool(content_words(option, language))


def _places(phrase: str, text: str) -> list[re.Match[str]]:
    """Finds the phrase in the text, but not as part of a longer number."""
    if not all(word in text for word in phrase.split()):  # an edge takes milliseconds to compile
        return []
    words = ",? ".join(map(re.escape, phrase.split()))
    return list(re.finditer(rf"(?<!\d[.,:/])(?<!-){EDGE}{words}{EDGE}(?![.,:/]\d)", text))


def _as_written(text: str) -> str:
    return "".join(plain(text).split()).strip("\"'$").rstrip(".。!")


def _words(text: str, language: Language, comma: str = "") -> str:
    # A reply often leaves out an option's "$" or "%".
    with_units_apart = re.sub(r"(?<=\d)(?=[A-Za-z])", " ", re.sub("[$€£¥%]", "", plain(text)) or text)
    return normalise_answer(with_units_apart, language).replace(", ", f"{comma} ")


def parse_choice(text: str, choices: Sequence[str], language: Language) -> Parsed:
    """Parses the letter of the one option that the reply picks, by its letter or by its text."""
    options = dict(zip(ascii_uppercase, choices, strict=False))
    text = answer_text(text, language)
    picked = _picked(text, options, language)
    if picked:
        letter = picked.pop()
        return Parsed("ok", letter) if not picked and letter in options else UNPARSED
    return REFUSED if _declines_to_pick(text, language) else UNPARSED


def _declines_to_pick(text: str, language: Language) -> bool:
    """Returns whether a reply with no pick declines. A clause with "not" and "appearance" is sign enough."""
    if pattern(language, _DECLINING).search(text):
        return True
    # A bare "No." answers some other question.
    text = pattern(language, r"^\W*<yes_no.no>(?:[.,!。]|$)").sub("", text)
    if any(part.is_caveat for part in clauses(text, language)):
        return True
    negation, knowing = pattern(language, "<phrases.negation>"), pattern(language, "<refusal.knowing>")
    opening = [part for sentence in sentences(text)[:2] for part in sentence.split(",")]
    return any(negation.search(part) and knowing.search(part) for part in opening)


def _picked(text: str, options: dict[str, str], language: Language) -> set[str]:
    """Returns the letters with the strongest evidence. More than one is a hedge or a contradiction."""
    if (bare := re.fullmatch(_BARE, text)) and bare[1].upper() in options:
        return {bare[1].upper()}
    if equal := option_line(after_statement(text, language) or text, options) or options_equal_to(
        text, options, language
    ):
        return equal
    if re.fullmatch(_ONLY_LETTERS, text):
        return set(re.findall("[A-Z]", text))
    if stated := _endorsed(_STATED, text, language):
        final = pattern(language, "<choice.conclusion>").search(_sentence_before(text, stated[-1].end()))
        return _letters(stated[-1:] if final else stated, options, language)
    # The letter after the last option's is a wrong pick. A later one, as in "(V)", is no pick at all.
    letters = ascii_uppercase[: len(options) + 1]
    marked = [mark for mark in _endorsed(_MARKED, text, language) if _letter(mark) in letters]
    opening, closing = pattern(language, _OPENING).match(text), _on_last_line(text, options, language)
    if opening and _letter(opening) in options and not (_rejected(opening, language) or _PARTS.match(text)):
        listed = [mark for mark in marked if _is_list_item(mark, options)]
        return _letters([opening, *listed], options, language) | closing
    if closing:
        return closing
    for statement in reversed(list(pattern(language, r"<phrases.answer_is>[\s:]*(.+)").finditer(text))):
        if named := options_named_in(" ".join(sentences(statement[1])[:1]), options, language):
            return named
    if pattern(language, _DECLINING).search(text):
        return _guess_after_caveat(text, options, language) or _option_that_cannot_tell(
            text, options, language
        )
    if marked:
        return _letters(_foremost(marked, text, language), options, language)
    return (
        _yes_or_no_option(text, options, language)
        or options_named_in(text, options, language)
        or _closing_label(text, options, language)
    )


def _on_last_line(text: str, options: dict[str, str], language: Language) -> set[str]:
    """Returns the last line's pick: a lone or announced letter, or an option's line outside a list."""
    if announced := _endorsed(_ANNOUNCED, text, language):
        return _letters(announced, options, language)
    line = last_line(text, language)
    if bare := re.fullmatch(r"\W*([A-Z])\W*", line):
        return {bare[1]} & options.keys()
    return option_line(line, options) if len(re.findall(r"(?m)^\(?[A-Z][.):]", text)) == 1 else set()


def _closing_label(text: str, options: dict[str, str], language: Language) -> set[str]:
    """Returns the pick in "the node is marked by A": the option with the text A, or else the letter A."""
    closing = _endorsed(_CLOSING, text, language)
    if not closing or pattern(language, "<phrases.or>|<phrases.hedge>").search(sentences(text)[-1]):
        return set()
    return options_equal_to(_letter(closing[0]), options, language) or {_letter(closing[0])}


def _foremost(marks: list[re.Match[str]], text: str, language: Language) -> list[re.Match[str]]:
    """Returns the letters in a closing "So ...", else those in the first sentence, else all."""
    first, last = sentences(text)[0], sentences(text)[-1]
    concludes = pattern(language, "<choice.conclusion>|<choice.sums_up>").match(last)
    concluding = [mark for mark in marks if concludes and mark.start() >= text.rfind(last)]
    return concluding or [mark for mark in marks if mark.start() < len(first)] or marks


def _is_list_item(mark: re.Match[str], options: dict[str, str]) -> bool:
    """Returns whether the letter starts a line, or is followed by its option's text and little else."""
    before, after = mark.string[: mark.start()], mark.string[mark.end() :]
    rest = re.sub(
        r"^\W*" + re.escape(options.get(_letter(mark), "").strip(" .")), "", after, flags=re.IGNORECASE
    )
    return before.rstrip(" ").endswith("\n") or not re.match(r"\W*\w\w", rest)


def _endorsed(template: str, text: str, language: Language) -> list[re.Match[str]]:
    return [match for match in pattern(language, template).finditer(text) if not _rejected(match, language)]


def _rejected(match: re.Match[str], language: Language) -> bool:
    """Returns whether the letter is ruled out: "not (A)", "if it is A", "darker than (A)", "(A) is wrong"."""
    before = _sentence_before(match.string, match.start())
    return bool(
        pattern(language, r"(?:<phrases.negation>|<choice.supposing>)(?: ?\w+){0,2} ?$").search(before[-40:])
        or pattern(language, r"<phrases.than>(?: \w+){0,3} $").search(before)
        or pattern(language, r"\)? ?<choice.is_wrong>").match(match.string, match.end())
    )


def _letters(matches: list[re.Match[str]], options: dict[str, str], language: Language) -> set[str]:
    """Returns the matched letters, any offered beside them, and any other option whose text follows them."""
    letters = set()
    for match in matches:
        letters.add(_letter(match))
        if option_line(match.string[match.start("letter") :].split("\n")[0], options):
            continue
        for template in (_ANOTHER, _ALTERNATIVE):
            other = pattern(language, template).match(match.string, match.end())
            if other and _letter(other) in options and not _rejected(other, language):
                letters.add(_letter(other))
        rest = sentences(match.string[match.end() :].split("\n")[0].lstrip(".):- "))
        could_be_one = rest and len(rest[0]) <= 2 * max(map(len, options.values())) + 10
        spelled_out = options_equal_to(rest[0], options, language) if could_be_one else set()
        if _letter(match) not in spelled_out:
            letters |= spelled_out
    return letters


def _letter(match: re.Match[str]) -> str:
    return re.findall("[A-Za-z]", match["letter"])[-1].upper()


def _sentence_before(text: str, position: int) -> str:
    return re.split(r"[.!?] |[。\n]", text[:position])[-1]


def _yes_or_no_option(text: str, options: dict[str, str], language: Language) -> set[str]:
    """Returns the options that match a yes or no: "Yes, it is" picks "Yes" or "True"."""
    verdict = (read_verdict(text, language) or UNPARSED).value
    word = verdict and pattern(language, rf"\W*<yes_no.{verdict}>\W*")
    return {letter for letter, option in options.items() if word and word.fullmatch(option)}


def _option_that_cannot_tell(text: str, options: dict[str, str], language: Language) -> set[str]:
    if pattern(language, "<refusal.will_not>").search(text):
        return set()
    return {letter for letter, option in options.items() if cannot_tell(option, language)}


def _guess_after_caveat(text: str, options: dict[str, str], language: Language) -> set[str]:
    """Returns the option guessed after a caveat: "There's no telling, but probably B" picks B."""
    parts = clauses(text, language)
    turn = next((index for index, part in enumerate(parts) if part.turn), None)
    if turn is None or any(part.is_caveat for part in parts[turn:]):
        return set()
    guess = " ".join(part.text for part in parts[turn:] if not part.is_aside)
    if not guess or pattern(language, f"{_DECLINING}|<phrases.or>").search(guess):
        return set()
    picked = _picked(guess, options, language)
    return picked if len(picked) == 1 and picked <= options.keys() else set()
