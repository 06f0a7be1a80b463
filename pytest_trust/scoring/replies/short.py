"""The parser for questions that are answered in a word or a phrase."""

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.parsed import REFUSED, UNPARSED, Parsed
from pytest_trust.scoring.replies.patterns import pattern, word_set
from pytest_trust.scoring.replies.refusal import REFUSAL
from pytest_trust.scoring.replies.visible import answer_text, plain, sentences
from pytest_trust.scoring.replies.words import content_words, join, split


def parse_short(text: str, language: Language, question: str = "") -> Parsed:
    """The value is the normalised answer: what follows "the answer is", else the first sentence.

    Given the question, its echo is dropped: "The shape left of the circle is a square" is "square".
    """
    text = answer_text(text)
    if stated := list(pattern(language, r"<phrases.answer_is>[\s:]*").finditer(text)):
        text = text[stated[-1].end() :]
    if opening := pattern(language, r"(?:<phrases.preamble>[.,:!。]\s*)+(?=\w)").match(text):
        text = text[opening.end() :]
    answer = _first_answer(text)
    if pattern(language, REFUSAL).search(answer or text):
        return REFUSED
    answer = pattern(language, r"(?<=\w),? ?<phrases.because>").split(answer)[0]
    if answer.endswith("?") or pattern(language, r"\w\W*<phrases.or>\W*\w").search(answer):
        return UNPARSED
    value = normalise_answer(_without_echo(answer, question, language), language)
    return Parsed("ok", value) if value else UNPARSED


def normalise_answer(text: str, language: Language) -> str:
    """Lower case, digits for number words, no articles, and no punctuation but commas."""
    words = split(text, language)
    articles = word_set(language, "answers.articles")
    # A last word is no article: "vitamin A".
    last = max((index for index, word in enumerate(words) if word != ","), default=0)
    joined = join([word for index, word in enumerate(words) if word not in articles or index == last])
    # An answer can be a bare symbol, such as "+" or an emoji.
    return joined or "".join(plain(text).split()).strip(".,;:!?。…-\"'()[]*")


def _first_answer(text: str) -> str:
    """The first sentence. A column of short guesses stays together, as the list that it is."""
    parts = sentences(text) or [text]
    if parts[0].endswith(":"):
        parts = parts[1:] or parts
    if len(parts) > 1 and all(len(part.split()) <= 2 and len(part) < 16 for part in parts[:2]):
        return ", ".join(dict.fromkeys(part.rstrip(".!。") for part in parts))
    return parts[0]


def _without_echo(answer: str, question: str, language: Language) -> str:
    if not question or pattern(language, "<phrases.or>").search(question):
        return answer
    asked = set(content_words(question, language))
    for verb in reversed(list(pattern(language, "<phrases.copula>").finditer(answer))[:3]):
        before, after = answer[: verb.start()], answer[verb.end() :]
        subject, predicate = set(content_words(before, language)), set(content_words(after, language))
        if subject and subject <= asked and predicate - asked:
            return after
        if predicate and predicate <= asked and subject - asked:
            return before
    return answer
