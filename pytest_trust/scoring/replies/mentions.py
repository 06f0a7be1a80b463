"""Where a sentence mentions an accepted answer, and whether its wording gives that as the answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.guards import is_denied
from pytest_trust.scoring.replies.lexicon import listed_names, name_lists
from pytest_trust.scoring.replies.parsed import BESIDE, LONGER_NAME, NEGATED, SEVERAL
from pytest_trust.scoring.replies.patterns import pattern, word_set
from pytest_trust.scoring.replies.visible import plain
from pytest_trust.scoring.replies.word_match import contradicts, is_quality, only_modifies
from pytest_trust.scoring.replies.words import base_form, content_words, join, split, vocabulary

ASSERTED = "in a sentence"
Span = tuple[int, int]

_PAUSE = re.compile(r"(?<!\d):|:(?!\d)|[()\[\]]| - ")
_ROLES = {
    "&": "<phrases.and>",
    "|": "<phrases.or>",
    "v": "<phrases.copula>",
    "b": "<phrases.because>",
    "l": "<answers.link>|<phrases.negation>|<phrases.contrast>",
}
# Another item of a list, after the mention and before it. See `Sentence.shape` for the letters.
_NEXT_ITEM = re.compile(
    r"(?:[,&|]+[af]*k+)*"  # other wordings of the same answer
    r"(?:[knN]?(?=[,&])|[^,:&|v]{0,6}(?=[,:]?\|))"
    r"(?P<joint>:?\||,?[,&|])(?P<link>l?)(?P<item>[af]{0,3}k?[nN][knN]{0,2})"
)
_EARLIER_ITEM = re.compile(
    r"(?P<start>(?<![^,:&|])[^,:&|]*)(?P<item>[nN])k?(?P<joint>[,:]?[,&|])[af]{0,2}[knN]?$"
)
_SECOND_GUESS = "(?:,|<phrases.contrast>|<phrases.and>) ?<phrases.another_guess>|<phrases.correction>"

# How many words of its own a sentence may have, if it takes up nothing of the question.
_SPARE_WORDS = 6
_WORDS_IN_A_ROW = 3
_LONG_PHRASE = 5
# A row with this many names for one thing asks for the thing: people then accept "Aintree Racecourse".
ALIASES = 3
_THING = re.compile("an+(?![nk])|[fl]?n+$")  # in the letters of `Sentence.shape`
_BRACKETS = r"\((?=[^()]*[^\W\d])[^()]*\)"
# An aside gives no answer, though it may give a second guess. "Paris1." has a footnote's number.
_ASIDE = r" ?\((?!<phrases.or>|<phrases.hedge>)[^()]*\)|\[\d\d?\]|(?<=[A-Za-z][a-z]{2}|\d0s)\d(?=\.?$)"
# "Throat" in "Neck (accept throat)".
_ALSO = r"(?:[(;] ?|(?<=\)) | - )(?:<phrases.also_accepted>|<phrases.or>) "


@dataclass(frozen=True)
class Sentence:
    """A parsed sentence. `shape` has a letter for each word, so that a pattern can tell lists from clauses.

    n  a word that is in neither the question nor an accepted answer    N  the same, with a capital
    k  any other word that carries meaning       a  an article           v  a verb such as "is"
    l  a word that opens a remark                b  "because", "which"   f  any other filler
    ,  a comma      &  "and"      |  "or"      :  any other pause
    """

    words: tuple[str, ...]
    forms: tuple[str, ...]  # each word's base form, or "" for a filler
    shape: str
    names: frozenset[str]  # the words that have a capital
    question: str
    language: Language

    def text(self, start: int, end: int | None = None) -> str:
        return join(list(self.words[start:end]))

    def is_name(self, index: int) -> bool:
        return 0 <= index < len(self.words) and self.words[index] in self.names and bool(self.forms[index])


def read_sentence(text: str, question: str, accepted: Sequence[str], language: Language) -> Sentence:
    words = tuple(word for part in _PAUSE.split(text) for word in [":", *split(part, language)])[1:]
    fillers = vocabulary(language).fillers | {":"}
    forms = tuple("" if word in fillers else base_form(word, language) for word in words)
    answers = [set(content_words(answer, language)) for answer in accepted]
    asked = set(content_words(question, language))
    # Where the question offers the answer, what else it offers is a rival.
    offers = pattern(language, "<phrases.or>").search(question) and any(answer <= asked for answer in answers)
    known = set().union(*answers, () if offers else asked)
    capitals = [word for word in re.findall(r"\w[\w']*", text) if word[0].isupper()]
    names = frozenset(word for capital in capitals for word in split(capital, language))
    if language["naming"]["capitalises_nouns"]:
        names = frozenset()
    shape = "".join(
        _role(word, language)
        or ("f" if not form else "k" if form in known else "N" if word in names else "n")
        for word, form in zip(words, forms, strict=True)
    )
    return Sentence(words, forms, shape, names, question, language)


@lru_cache(maxsize=4096)
def _role(word: str, language: Language) -> str:
    if word in (",", ":"):
        return word
    if word in word_set(language, "answers.articles"):
        return "a"
    return next(
        (role for role, template in _ROLES.items() if pattern(language, template).fullmatch(word)), ""
    )


def literal_spans(sentence: Sentence, answer: str) -> Iterator[Span]:
    """Yields spans where the answer's words occur in a row, ignoring punctuation and a leading article."""
    wanted = [word for word in split(answer, sentence.language) if word != ","]
    if len(wanted) > 1 and _role(wanted[0], sentence.language) == "a":
        wanted = wanted[1:]
    places = [index for index, role in enumerate(sentence.shape) if role not in ",:"]
    said = [sentence.words[index] for index in places]
    for start in range(len(said) - len(wanted) + 1 if wanted else 0):
        if said[start : start + len(wanted)] == wanted:
            yield places[start], places[start + len(wanted) - 1] + 1


def verdict(sentence: Sentence, span: Span) -> str:
    """Returns ASSERTED, or the rule by which this mention earns nothing."""
    if _is_denied(sentence, span) or _is_reversed(sentence, span):
        return NEGATED
    listed = _has_earlier_item(sentence, span) or _has_next_item(sentence, span)
    return SEVERAL if listed or _has_rival(sentence, span) else ASSERTED


def _is_denied(sentence: Sentence, span: Span) -> bool:
    start, end = span
    before = sentence.text(0, start) + (", " if sentence.shape[:start].endswith(",") else " ")
    after = (", " if sentence.shape[end:].startswith(",") else " ") + sentence.text(end)
    return is_denied(before, after, sentence.question, sentence.language)


def _is_reversed(sentence: Sentence, span: Span) -> bool:
    """Returns whether the word next to the mention reverses it, as in "non-toxic" or "sugar-free"."""
    (start, end), language = span, sentence.language
    return bool(
        pattern(language, "<answers.reverses_next>").fullmatch(sentence.text(max(0, start - 1), start))
        or pattern(language, "<answers.reverses_last>").fullmatch(sentence.text(end, end + 1))
    )


def _has_rival(sentence: Sentence, span: Span) -> bool:
    """Returns whether the sentence has another word of the same kind, such as a colour, or a second guess."""
    kinds, (start, end) = vocabulary(sentence.language).kinds, span
    mentioned = {kinds[form] for form in sentence.forms[start:end] if form in kinds}
    others = [index for index, role in enumerate(sentence.shape) if role in "nN" and not start <= index < end]
    is_name = end - start > 1 and sentence.is_name(end - 1)
    rivals = [index for index in others if kinds.get(sentence.forms[index]) in mentioned and not is_name]
    if not all(_is_denied(sentence, (index, index + 1)) for index in rivals):
        return True
    again = pattern(sentence.language, _SECOND_GUESS)
    return bool(others and again.search(sentence.text(0)))


def _has_next_item(sentence: Sentence, span: Span) -> bool:
    start, end = span
    found = _NEXT_ITEM.match(sentence.shape, end)
    if not found:
        return False
    item, rest = found["item"], sentence.shape[found.end() :]
    if "|" in found["joint"]:  # "a boat for fishing or trade" is one answer
        return not (re.search("an*$", sentence.shape[:start]) and re.fullmatch(r"n?ln+\|n+", found[0]))
    has_verb = "v" in sentence.shape[:start] and re.match("[fl]?[knN]*v", rest)
    if found["link"] or has_verb or rest[:1] in ("n", "N"):
        return False  # a clause
    is_name = sentence.is_name(end - 1)
    names_another = "n" not in item or (item.endswith("N") and re.match(",?[&|]", rest))
    if (start or (is_name and end > 1 and "N" in item)) and is_name != bool(names_another):
        return False  # "by Verdi, an opera composer"
    if found["joint"] != ",":
        return True
    if _lies_in(sentence, range(start, end), range(*found.span("item"))):
        return False
    # "the hyoid, a small bone", but not "a cat, a dog"
    article = sentence.words[found.start("item")]
    describes = item[0] == "a" and sentence.text(start - 1, start)[:1] != article[0]
    return not describes or bool(re.match("[,&|]+a", rest))


def _has_earlier_item(sentence: Sentence, span: Span) -> bool:
    start, end = span
    found = _EARLIER_ITEM.search(sentence.shape[:start])
    if not found or "|" in found["joint"]:
        return bool(found)
    item = found.start("item")
    if item and sentence.is_name(item) != sentence.is_name(start):
        return False  # "the composer, Verdi"
    if re.search("an,n$", sentence.shape[:start]) and is_quality(sentence.forms[item], sentence.language):
        return False  # "a large, shy mammal"
    if "v" in found["start"] and re.match("[knN]*v", sentence.shape[end:]):
        return False  # two clauses
    if "&" in found["joint"]:
        return True
    sets_scene = found.start() == 0 and re.fullmatch("l[^v]*", found["start"])  # "On the grass, a dog sits"
    return not sets_scene and not _lies_in(sentence, range(item, item + 1), range(start, end))


def _lies_in(sentence: Sentence, place: range, region: range) -> bool:
    """Returns whether a place comes with its region, as in "Chicago, Illinois" but not "France, Spain"."""
    sizes = _regions(sentence.language)
    inner, other = (
        max(sizes.get(sentence.text(span.start, end + 1), 0) for end in span) for span in (place, region)
    )
    return sentence.is_name(place.start) and inner < other


@cache
def _regions(language: Language) -> dict[str, int]:
    sizes = {name: 2 for listed in listed_names(language) for name in listed["countries"]}
    for size, kind in enumerate(("states", "countries", "continents"), start=1):
        sizes |= dict.fromkeys(word_set(language, f"answers.{kind}"), size)
    return sizes


def asserted_answer(
    text: str, question: str, accepted: Sequence[str], language: Language
) -> tuple[str | None, str]:
    """Returns the accepted answer that a sentence asserts, or else the rule that denies it credit."""
    sentence = read_sentence(pattern(language, _ASIDE).sub("", text), question, accepted, language)
    # A caption that ignores the question would name many answers by chance.
    asked, said = (
        {re.sub(r"(?<=\w{3})(?:ed|ing)$", "", word) for word in content_words(part, language)}
        for part in (question, text)
    )
    is_short = len(re.findall("[nN]", sentence.shape)) <= _SPARE_WORDS and "v" in sentence.shape
    rule, has_brackets = "", bool(re.search(_BRACKETS, text))
    for answer in sorted(dict.fromkeys(accepted), key=lambda text: (-accepted.count(text), -len(text))):
        for start, end in _spans(sentence, answer, has_brackets):
            opens = re.match(rf"[af]{{{start}}}.{{{end - start}}}[kN]*(?:[,:vlb]|$)", sentence.shape)
            # Few sentences hit on a name by chance, unless they are about another.
            follows_name = "N" in sentence.shape[:start].rstrip("N")
            needed = 1 if end > 1 and sentence.is_name(end - 1) and not follows_name else 2
            is_about_question = asked and len(asked & said) >= min(needed, len(asked))
            if (is_about_question or is_short or opens) and _is_the_point(sentence, (start, end), answer):
                outcome = verdict(sentence, (start, end))
                if (
                    outcome == ASSERTED
                    and len(set(accepted)) < ALIASES
                    and _makes_another_name(sentence, end)
                ):
                    outcome = LONGER_NAME
                elif outcome == ASSERTED and _is_beside_the_answer(sentence, (start, end)):
                    outcome = BESIDE
                if outcome == ASSERTED:
                    return answer, outcome
                rule = rule if rule == SEVERAL else outcome
    return None, rule


def _is_the_point(sentence: Sentence, span: Span, answer: str) -> bool:
    """Returns whether the mention stands by itself, outside any reason, longer term or heap of words."""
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
    """Returns whether a word changes the name: "Northwind Holdings". A surname, "Ltd" or "River" doesn't."""
    if sentence.shape[index : index + 1] != "N" or not sentence.is_name(index - 1):
        return False
    is_given = sentence.words[index - 1] in name_lists(sentence.language).given
    return not is_given and not pattern(sentence.language, "<answers.after_name>").fullmatch(
        sentence.words[index]
    )


def _is_beside_the_answer(sentence: Sentence, span: Span) -> bool:
    """Returns whether the mention only says where or with what, and another thing is the answer.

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
    if any(_THING.match(shape, place) for place in places):
        return True
    # It lies inside the subject, and the subject itself or the rest of the sentence says something new.
    verb = re.compile("n?v").match(shape, end)
    if not verb or pattern(language, "<answers.positions>").fullmatch(link[0]):
        return False
    return bool(re.fullmatch("an+.{1,2}", phrase) or re.search("[afl]n|l$", shape[verb.end() :]))


def _is_afterthought(sentence: Sentence, start: int) -> bool:
    """Returns whether something else came first: "Manet, a friend of Monet", "a cat because a dog barks"."""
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
    """Returns an accepted answer and each alternative in it, without remarks and brackets."""
    answer = plain(answer)
    offered = pattern(language, _ALSO).split(answer)
    bare = [pattern(language, rf"{_BRACKETS}|\)$|, <phrases.relative>.*").sub("", part) for part in offered]
    wordings = [wording for part in bare for wording in pattern(language, ",? <phrases.or> ").split(part)]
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
    """Yields spans of a shortened phrase that keeps numbers, colours and the like, and replaces no word."""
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
    """Returns whether the words may be omitted: a given name, a title, or a third of a name or long text."""
    if pattern(language, "<phrases.negation>").search(phrase):
        return False
    wanted, written = content_words(phrase, language), phrase.split()
    is_name = sum(word[0].isupper() for word in written) > 1 and not language["naming"]["capitalises_nouns"]
    is_title = pattern(language, r"(?:<naming.titles>|<answers.landmarks>)\.?").fullmatch(written[0])
    if is_name and unsaid == [wanted[0]] and (is_title or written[0].lower() in name_lists(language).given):
        return True
    return (is_name or len(wanted) >= _LONG_PHRASE) and 3 * len(unsaid) <= len(wanted)


def _runs(sentence: Sentence, wanted: tuple[str, ...]) -> Iterator[Span]:
    """Yields the spans where these words occur in order, with only fillers or a middle name between."""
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
