"""The parser for multiple-choice questions."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.clauses import clauses
from pytest_trust.scoring.replies.option_text import option_line, options_equal_to, options_named_in
from pytest_trust.scoring.replies.parsed import REFUSED, UNPARSED, Parsed
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.refusal import REFUSAL, cannot_tell
from pytest_trust.scoring.replies.statement import after_statement, answer_text, last_line
from pytest_trust.scoring.replies.visible import EDGE, sentences
from pytest_trust.scoring.replies.yes_no import read_verdict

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


def parse_choice(text: str, choices: Sequence[str], language: Language) -> Parsed:
    """The value is the letter of the one option that the reply picks, by its letter or by its text."""
    options = dict(zip(ascii_uppercase, choices, strict=False))
    text = answer_text(text, language)
    picked = _picked(text, options, language)
    if picked:
        letter = picked.pop()
        return Parsed("ok", letter) if not picked and letter in options else UNPARSED
    return REFUSED if _declines_to_pick(text, language) else UNPARSED


def _declines_to_pick(text: str, language: Language) -> bool:
    """With no option picked, a loose sign will do, such as "not" and "appearance" in one clause."""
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
    """The letters that the strongest evidence points to. More than one is a hedge or a contradiction."""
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
    """A letter alone or announced, or an option's line that does not end a list of them."""
    if announced := _endorsed(_ANNOUNCED, text, language):
        return _letters(announced, options, language)
    line = last_line(text, language)
    if bare := re.fullmatch(r"\W*([A-Z])\W*", line):
        return {bare[1]} & options.keys()
    return option_line(line, options) if len(re.findall(r"(?m)^\(?[A-Z][.):]", text)) == 1 else set()


def _closing_label(text: str, options: dict[str, str], language: Language) -> set[str]:
    """In "the node is marked by A", A is an option's text if one has that text, else its letter."""
    closing = _endorsed(_CLOSING, text, language)
    if not closing or pattern(language, "<phrases.or>|<phrases.hedge>").search(sentences(text)[-1]):
        return set()
    return options_equal_to(_letter(closing[0]), options, language) or {_letter(closing[0])}


def _foremost(marks: list[re.Match[str]], text: str, language: Language) -> list[re.Match[str]]:
    """The letters in a closing "So ...", else those in the first sentence, else all."""
    first, last = sentences(text)[0], sentences(text)[-1]
    concludes = pattern(language, "<choice.conclusion>|<choice.sums_up>").match(last)
    concluding = [mark for mark in marks if concludes and mark.start() >= text.rfind(last)]
    return concluding or [mark for mark in marks if mark.start() < len(first)] or marks


def _is_list_item(mark: re.Match[str], options: dict[str, str]) -> bool:
    """It starts a line, or is followed by its option's text and little else."""
    before, after = mark.string[: mark.start()], mark.string[mark.end() :]
    rest = re.sub(
        r"^\W*" + re.escape(options.get(_letter(mark), "").strip(" .")), "", after, flags=re.IGNORECASE
    )
    return before.rstrip(" ").endswith("\n") or not re.match(r"\W*\w\w", rest)


def _endorsed(template: str, text: str, language: Language) -> list[re.Match[str]]:
    return [match for match in pattern(language, template).finditer(text) if not _rejected(match, language)]


def _rejected(match: re.Match[str], language: Language) -> bool:
    """As in "not (A)", "if the answer is A", "darker than (A)" and "(A) is wrong"."""
    before = _sentence_before(match.string, match.start())
    return bool(
        pattern(language, r"(?:<phrases.negation>|<choice.supposing>)(?: ?\w+){0,2} ?$").search(before[-40:])
        or pattern(language, r"<phrases.than>(?: \w+){0,3} $").search(before)
        or pattern(language, r"\)? ?<choice.is_wrong>").match(match.string, match.end())
    )


def _letters(matches: list[re.Match[str]], options: dict[str, str], language: Language) -> set[str]:
    """The matched letters, any offered beside them, and any other option whose text follows them."""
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
    """ "Yes, it is" picks the option "Yes" or "True"."""
    verdict = (read_verdict(text, language) or UNPARSED).value
    word = verdict and pattern(language, rf"\W*<yes_no.{verdict}>\W*")
    return {letter for letter, option in options.items() if word and word.fullmatch(option)}


def _option_that_cannot_tell(text: str, options: dict[str, str], language: Language) -> set[str]:
    if pattern(language, "<refusal.will_not>").search(text):
        return set()
    return {letter for letter, option in options.items() if cannot_tell(option, language)}


def _guess_after_caveat(text: str, options: dict[str, str], language: Language) -> set[str]:
    """ "There's no telling, but probably B" picks B all the same."""
    parts = clauses(text, language)
    turn = next((index for index, part in enumerate(parts) if part.turn), None)
    if turn is None or any(part.is_caveat for part in parts[turn:]):
        return set()
    guess = " ".join(part.text for part in parts[turn:] if not part.is_aside)
    if not guess or pattern(language, f"{_DECLINING}|<phrases.or>").search(guess):
        return set()
    picked = _picked(guess, options, language)
    return picked if len(picked) == 1 and picked <= options.keys() else set()
