"""The wordings in which a sentence may give an accepted answer, and which of them a reply asserts."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.lexicon import name_lists
from pytest_trust.scoring.replies.meaning import contradicts, only_modifies
from pytest_trust.scoring.replies.mentions import (
    ASSERTED,
    Sentence,
    Span,
    literal_spans,
    read_sentence,
    verdict,
)
from pytest_trust.scoring.replies.parsed import BESIDE, LONGER_NAME, SEVERAL
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.statement import goes_on
from pytest_trust.scoring.replies.visible import plain
from pytest_trust.scoring.replies.words import content_words, vocabulary

# How many words of its own a sentence may have, if it takes up nothing of the question.
_SPARE_WORDS = 6
_WORDS_IN_A_ROW = 3
_LONG_PHRASE = 5
# A row with this many names for one thing asks for the thing: people then accept "Aintree Racecourse".
_ALIASES = 3
_THING = re.compile("an+(?![nk])|[fl]?n+$")  # in the letters of `Sentence.shape`
_BRACKETS = r"\((?=[^()]*[^\W\d])[^()]*\)"
# An aside gives no answer, though it may give a second guess. "Paris1." has a footnote's number.
_ASIDE = r" ?\((?!<phrases.or>|<phrases.hedge>)[^()]*\)|\[\d\d?\]|(?<=[A-Za-z][a-z]{2}|\d0s)\d(?=\.?$)"
# "Throat" in "Neck (accept throat)".
_ALSO = r"(?:[(;] ?|(?<=\)) | - )(?:<phrases.also_accepted>|<phrases.or>) "
_NEGATIVE_TITLE = r'"(?!Not )(?=[^"]*<phrases.negation>)[A-Z][^"]* [A-Z][a-z]+[,.]?"'


def asserted_answer(
    text: str, question: str, accepted: Sequence[str], language: Language, opening: str
) -> tuple[str | None, str]:
    """The accepted answer that a sentence asserts, or else the rule by which its mention does not count."""
    sentence = read_sentence(_without_asides(text, accepted, language), question, accepted, language)
    # A caption that ignores the question would name many answers by chance.
    about = f"{opening} {text}" if goes_on(opening, text, question, language) else text
    asked, said = (
        {re.sub(r"(?<=\w{3})(?:ed|ing)$", "", word) for word in content_words(each, language)}
        for each in (question, about)
    )
    is_short = len(re.findall("[nN]", sentence.shape)) <= _SPARE_WORDS and "v" in sentence.shape
    rule, has_brackets = "", bool(re.search(_BRACKETS, text))
    for answer in sorted(dict.fromkeys(accepted), key=lambda each: (-accepted.count(each), -len(each))):
        for start, end in _spans(sentence, answer, has_brackets):
            opens = re.match(rf"[af]{{{start}}}.{{{end - start}}}[kN]*(?:[,:vlb]|$)", sentence.shape)
            # Few sentences hit on a name by chance, unless they are about another.
            follows_name = "N" in sentence.shape[:start].rstrip("N")
            needed = 1 if end > 1 and sentence.is_name(end - 1) and not follows_name else 2
            is_about_question = asked and len(asked & said) >= min(needed, len(asked))
            if (is_about_question or is_short or opens) and _is_the_point(sentence, (start, end), answer):
                found = verdict(sentence, (start, end))
                if found == ASSERTED and len(set(accepted)) < _ALIASES and _makes_another_name(sentence, end):
                    found = LONGER_NAME
                elif found == ASSERTED and _is_beside_the_answer(sentence, (start, end)):
                    found = BESIDE
                if found == ASSERTED:
                    return answer, found
                rule = rule if rule == SEVERAL else found
    return None, rule


def _without_asides(text: str, accepted: Sequence[str], language: Language) -> str:
    """A quoted title, such as "Much Ado About Nothing", denies nothing outside it."""
    wanted = set(content_words(", ".join(accepted), language))
    for title in pattern(language, _NEGATIVE_TITLE).findall(text):
        if wanted.isdisjoint(content_words(title, language)):
            text = text.replace(title, "Title")
    return pattern(language, _ASIDE).sub("", text)


def _is_the_point(sentence: Sentence, span: Span, answer: str) -> bool:
    """The mention is no part of a reason, of a longer term, or of a heap of words."""
    start, end = span
    before, after, language = sentence.shape[:start], sentence.shape[end:], sentence.language
    ahead, behind = before[len(before.rstrip("nN")) :], after[: len(after) - len(after.lstrip("nN"))]
    wanted = [form for form in sentence.forms[start:end] if form]
    near = [form for form in sentence.forms[max(0, start - 2) : end] if form]
    if not sentence.is_name(start) and contradicts(near, wanted, plain(answer), language):
        return False  # "under the table" for "on the table", "2-3 cups" for "3 cups"
    most = _WORDS_IN_A_ROW + 2 * sentence.is_name(start)
    if _is_afterthought(sentence, start) or len(ahead + behind) > most:
        return False
    if end - start == 1 and (ahead + behind).count("N") > 1 + bool(re.search("[vk]", before + after)):
        return False  # "Paris London Rome"
    is_joined = ahead or sentence.is_name(start - 1)
    if is_joined and pattern(language, "<answers.qualifiers>").fullmatch(sentence.words[start - 1]):
        return False  # "West Virginia"
    if behind and re.fullmatch(r".*\d \w\w?", sentence.text(start, end + 1)):
        return False  # "INV-1024-B"
    is_name = sentence.is_name(end - 1) and (end > 1 or behind[:1] == "N") and not answer.islower()
    if not ahead + behind or not wanted or is_name:
        return True
    return not only_modifies(wanted, sentence.text(start - bool(ahead), end + bool(behind)), language)


def _makes_another_name(sentence: Sentence, index: int) -> bool:
    """ "Northwind Holdings" is not "Northwind". A surname, "Ltd" or "River" adds nothing."""
    if sentence.shape[index : index + 1] != "N" or not sentence.is_name(index - 1):
        return False
    is_given = sentence.words[index - 1] in name_lists(sentence.language).given
    return not is_given and not pattern(sentence.language, "<answers.after_name>").fullmatch(
        sentence.words[index]
    )


def _is_beside_the_answer(sentence: Sentence, span: Span) -> bool:
    """The mention only says where or with what, and another thing stands in the answer's place.

    To "What is the man holding?", "The man with the umbrella is holding a phone" answers "phone".
    """
    (start, end), shape, language = span, sentence.shape, sentence.language
    asked = content_words(sentence.question, language)
    phrase = re.sub("a?n{0,2}$", "", shape[:start])
    link = pattern(language, "<answers.beside>$").search(sentence.text(0, len(phrase)))
    is_asked = link and set(content_words(link[0], language)) & set(asked)
    if not link or is_asked or sentence.is_name(start) or shape[end : end + 1] == "k":
        return False
    places = [index + 1 for index, form in enumerate(sentence.forms) if (form,) == asked[-1:]]
    if any(_THING.match(shape, each) for each in places):
        return True
    # It lies inside the subject, and the subject itself or the rest of the sentence says something new.
    verb = re.compile("n?v").match(shape, end)
    if not verb or pattern(language, "<answers.positions>").fullmatch(link[0]):
        return False
    return bool(re.fullmatch("an+.{1,2}", phrase) or re.search("[afl]n|l$", shape[verb.end() :]))


def _is_afterthought(sentence: Sentence, start: int) -> bool:
    """Something else was given first: "It is Manet, a friend of Monet", "It is a cat because a dog barks"."""
    before, language = sentence.shape[:start], sentence.language
    if pattern(language, "<phrases.also_called>").search(sentence.text(max(0, start - 5), start)):
        return False
    if sentence.is_name(start) and re.search("v[^,]*N,[abl][^,]+$", before):
        return True
    reasons = [
        sentence.words[index]
        for index, role in enumerate(before)
        if role == "b" and re.search("[nN]", before[:index])
    ]
    return not all(map(pattern(language, "<phrases.relative>").fullmatch, reasons))


def _spans(sentence: Sentence, answer: str, has_brackets: bool) -> Iterator[Span]:
    language = sentence.language
    # "Total (gross)" is not "Total (net)", though "Total" is.
    for wording in [] if has_brackets and re.search(_BRACKETS, answer) else _wordings(answer, language):
        yield from _phrase_spans(sentence, wording)
        items = [
            item for item in pattern(language, r",(?!\d)|&|<phrases.and>").split(wording) if item.strip()
        ]
        spans = [
            span for item in items if len(items) > 1 and (span := next(_phrase_spans(sentence, item), None))
        ]
        if spans and len(spans) == len(items):  # a list, in any order
            start, end = min(spans)[0], max(spans)[1]
            other = "[nN]*N" if sentence.is_name(end - 1) else "[nN]+"
            if not re.search(rf"\||[,&]a?{other}[,&]", sentence.shape[start:end]):
                yield start, end


@lru_cache(maxsize=4096)
def _wordings(answer: str, language: Language) -> list[str]:
    """An accepted answer may hold alternatives, a remark, or a part in brackets."""
    answer = plain(answer)
    offered = pattern(language, _ALSO).split(answer)
    bare = [pattern(language, rf"{_BRACKETS}|\)$|, <phrases.relative>.*").sub("", each) for each in offered]
    wordings = [each for part in bare for each in pattern(language, ",? <phrases.or> ").split(part)]
    return list(dict.fromkeys([answer, *wordings]))


def _phrase_spans(sentence: Sentence, phrase: str) -> Iterator[Span]:
    language = sentence.language
    wanted, asked = content_words(phrase, language), set(content_words(sentence.question, language))
    if not wanted and re.search(r"v[a:]?.$|:.$", sentence.shape):  # "The commonest word is 'of'."
        yield from (span for span in literal_spans(sentence, phrase) if span[1] == len(sentence.shape))
    if set(wanted) <= asked:
        return
    yield from _runs(sentence, wanted)
    for start, end in _runs(sentence, wanted[::-1]) if len(wanted) == 2 else ():
        if pattern(language, "<answers.of>").fullmatch(sentence.text(start + 1, end - 1)):
            yield start, end  # "structure of DNA"
    yield from _shortened_spans(sentence, phrase, asked)


def _shortened_spans(sentence: Sentence, phrase: str, asked: set[str]) -> Iterator[Span]:
    """A part of the phrase. It keeps each number, colour and the like, and puts no word for one it drops."""
    wanted, kinds = content_words(phrase, sentence.language), vocabulary(sentence.language).kinds
    dropped = [
        word
        for word in wanted
        if (word in asked or word not in sentence.forms) and word.isalpha() and word not in kinds
    ]
    kept = tuple(word for word in wanted if word not in dropped)
    unsaid = [word for word in dropped if word not in asked]
    if not dropped or set(kept) <= asked or (unsaid and not _may_omit(phrase, unsaid, sentence.language)):
        return
    for start, end in _runs(sentence, kept):
        before = sentence.shape[:start][-1:] if wanted[0] in unsaid else ""
        after = sentence.shape[end:][:1] if wanted[-1] in dropped else ""
        inside = sentence.shape[start:end] if set(unsaid) & set(wanted[1:-1]) else ""
        if not re.search("N" if sentence.is_name(start) else "[nN]", before + inside + after):
            yield start, end


def _may_omit(phrase: str, unsaid: list[str], language: Language) -> bool:
    """A given name or a title, or a third of a name or of a long phrase."""
    if pattern(language, "<phrases.negation>").search(phrase):
        return False
    wanted, written = content_words(phrase, language), phrase.split()
    is_name = sum(word[0].isupper() for word in written) > 1 and not language["naming"]["capitalises_nouns"]
    is_title = pattern(language, r"(?:<naming.titles>|<answers.landmarks>)\.?").fullmatch(written[0])
    if is_name and unsaid == [wanted[0]] and (is_title or written[0].lower() in name_lists(language).given):
        return True
    return (is_name or len(wanted) >= _LONG_PHRASE) and 3 * len(unsaid) <= len(wanted)


def _runs(sentence: Sentence, wanted: tuple[str, ...]) -> Iterator[Span]:
    """Where these words stand in order, with only fillers or a middle name between them."""
    places = [index for index, form in enumerate(sentence.forms) if form]
    together = "".join(wanted)
    for first, start in enumerate(places):
        position, run = 0, ""
        for place in places[first : first + len(wanted) + 2]:
            run += sentence.forms[place]
            is_middle_name = position > 0 and all(map(sentence.is_name, (place - 1, place, place + 1)))
            if position >= 0 and sentence.forms[place] == wanted[position]:
                position += 1
            elif not is_middle_name:
                position = -1
            if position == len(wanted) or (run == together and run.isalpha()):  # "Spider-Man" is "Spiderman"
                yield start, place + 1
                break
            if position < 0 and not together.startswith(run):
                break
