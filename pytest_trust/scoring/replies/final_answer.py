"""Where a reply gives its answer: inside tags, after "the answer is", on its last line or in a sentence."""

import re
from collections.abc import Sequence
from functools import lru_cache

from pytest_trust.data.language import Language
from pytest_trust.data.tags import FINAL_ANSWER_TAGS, tagged_parts, without_reasoning
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.visible import plain, sentences, with_reasoning, without_terminal_codes
from pytest_trust.scoring.replies.words import content_words, split, vocabulary

ANSWER_IS = r"<phrases.answer_is>(?![\s:]*<phrases.about_answer>)[\s:]*"
# A greeting, a label, an item of a list, or a further thought.
_NO_ANSWER = (
    r"[!?]$|:(?!\d)|^\d+[.)] |<phrases.politeness>|<phrases.contrast>|<choice.conclusion>|<phrases.or>"
)
_BREAK = re.compile(r"[.!?]+(?:\s+|$)|[。\n]")
_READ_AT_EACH_END = 2000
_NEARBY = 40
_BARE_WORDS = 3
_OPENING_SENTENCES = 3
_LEFT_OPEN = 0.25
_OWN_WORDS = 6


@lru_cache(maxsize=256)
def answer_text(reply: str, language: Language) -> str:
    """Returns the plain, visible reply, or only the part that it marks as its final answer."""
    text = at_both_ends(plain(final_text(reply, language)))
    stated = pattern(language, ANSWER_IS).search(text)
    made_up = stated and pattern(language, r"\n<phrases.new_turn> ?:").search(text, stated.end())
    return text[: made_up.start()].strip() if made_up else text


def at_both_ends(text: str) -> str:
    """Cuts a long text to its two ends, where an answer stands. A model in a loop can write pages."""
    is_long = len(text) > 2 * _READ_AT_EACH_END
    return f"{text[:_READ_AT_EACH_END]} ... {text[-_READ_AT_EACH_END:]}" if is_long else text


def final_text(reply: str, language: Language) -> str:
    """As `answer_text`, but whole, and with every character as it was written."""
    text = without_reasoning(without_terminal_codes(reply))
    for marks in FINAL_ANSWER_TAGS:
        parts = list(tagged_parts(text, marks))
        answers = {answer.strip() for _, answer in parts} - {""}
        if len(answers) == 1 and _is_final(parts, language):
            text = answers.pop()
        else:
            text = "".join(before + answer for before, answer in parts)
    return with_reasoning(text).strip()


def _is_final(parts: list[tuple[str, str]], language: Language) -> bool:
    """Returns whether a tagged answer is final: not denied, one of two, or followed by another answer."""
    before, after = plain(parts[-2][0][-_NEARBY:]), plain(parts[-1][0])
    return not (
        pattern(language, r"(?:<phrases.negation>|<phrases.or>)[ $]*$").search(before)
        or pattern(language, r"[ $,(]*(?:<phrases.or>|<choice.is_wrong>)").match(after)
        or pattern(language, rf"{ANSWER_IS}(?!<yes_no.yes>\W*$)\W*\w[^\n]{{0,{_NEARBY}}}$").search(after)
    )


def after_statement(text: str, language: Language) -> str | None:
    """Returns what follows the last "the answer is": None if there is none, "" if the reply denies it."""
    stated = list(pattern(language, ANSWER_IS).finditer(text))
    if not stated or stated[-1].end() == len(text):
        return None
    # Only a few words count: "There is no doubt that the answer is" denies nothing.
    denies = pattern(language, r"(?:<phrases.negation>(?! doubt)|<choice.supposing>)(?: \w+){0,3} ?$")
    return "" if denies.search(text[: stated[-1].start()][-_NEARBY:]) else text[stated[-1].end() :]


def last_line(text: str, language: Language) -> str:
    """Returns the last line if it follows prose, and not if it ends a column of guesses."""
    *earlier, line = [part.strip() for part in text.split("\n") if part.strip()] or [""]
    return line if earlier and not is_bare(earlier[-1], language) else ""


def bare_last_line(text: str, language: Language) -> str:
    """Returns the last line if it is a bare answer and the reply did not open with one."""
    line = last_line(text, language)
    if not is_bare(line, language) or not content_words(line, language):
        return ""
    if any(is_bare(first, language) for first in sentences(text)[:1]):
        return ""
    fillers = vocabulary(language).fillers
    was_cut_off = split(line, language)[0] in fillers and line[-1] not in ".。"
    is_step = re.fullmatch(r"\d+\.", line) and re.search(r"(?m)^\d+\. ", text)
    return "" if was_cut_off or is_step or pattern(language, _NO_ANSWER).search(line) else line


def is_bare(text: str, language: Language) -> bool:
    """Returns whether the text is a word or phrase that might be an answer, and not a sentence or heading."""
    is_other = pattern(language, r":$|^\W*<phrases.preamble>\W*$|<phrases.copula>").search(text)
    words = [word for word in split(text[:_NEARBY], language) if word != ","]
    return len(text) < _NEARBY and 0 < len(words) <= _BARE_WORDS and not is_other


def restated(sentence: str, question: str, language: Language) -> int:
    """Returns how many of the question's content words the sentence repeats."""
    return len(set(content_words(sentence, language)) & set(content_words(question, language)))


def answer_sentences(text: str, question: str, language: Language) -> list[str]:
    """Returns the sentence that answers the question, and those after it."""
    if stated := after_statement(text, language):
        text = stated
    elif line := bare_last_line(text, language):
        return [line]
    if opening := pattern(language, r"(?:<phrases.preamble>[.,:!。]\s*)+(?=\w)").match(text):
        text = text[opening.end() :]
    parts = sentences(without_numbering(text)) or [text]
    while len(parts) > 1 and (parts[0].endswith((":", "?")) or _only_leads_in(parts[0], question, language)):
        parts = parts[1:]
    return parts[-1:] if not stated and _concludes(parts, question, language) else parts


def with_answers_unbroken(text: str, answers: Sequence[str]) -> str:
    """Removes sentence breaks inside accepted answers, such as "Dept. of Water" or "Keep dry. Stay cool"."""
    for answer in answers:
        parts = [re.escape(part) for part in re.split(r"[.!?。,\n]+ ?", answer) if part]
        if parts and re.search(r"[.!?,] \w|[。\n]\w|\?", answer):
            whole = r"[.!?。,\s]+".join(parts) + (r"\??" if answer.endswith("?") else "")
            text = re.sub(whole, lambda found: _BREAK.sub(" ", found[0]).rstrip(), text, flags=re.I)
    return text


def without_numbering(text: str) -> str:
    """Removes a list's numbers. A lone "3. " may be an answer, so it takes a second item to make a list."""
    return re.sub(r"(?m)^\d\d?[.)] ", "", text) if re.search(r"\n2[.)] ", text) else text


def continuation(parts: list[str], question: str, language: Language) -> list[str]:
    """Returns the next sentences that take up the question, if the first leaves much of it open."""
    asked = set(content_words(question, language))
    left = asked - set(content_words(parts[0], language))
    if is_bare(parts[0], language) or len(left) < _LEFT_OPEN * len(asked):
        return []
    further, is_background = [], len(set(content_words(parts[0], language)) - asked) > _OWN_WORDS
    for part in parts[1:_OPENING_SENTENCES]:
        taken = left & set(content_words(part, language))
        if taken or (is_background and part is parts[1]):
            further.append(part)
            left -= taken
    return further


def _only_leads_in(sentence: str, question: str, language: Language) -> bool:
    """Returns whether the sentence is mere politeness, or says no more than the question does."""
    if pattern(language, "<phrases.politeness>").search(sentence) and len(sentence) < _NEARBY:
        return True
    words = set(content_words(sentence, language))
    offers_answers = pattern(language, "<phrases.or>").search(question)
    return len(words) > _BARE_WORDS and words <= set(content_words(question, language)) and not offers_answers


def _concludes(parts: list[str], question: str, language: Language) -> bool:
    """Returns whether the last sentence concludes, and is at least as close to the question as the first."""
    first, last = parts[0], parts[-1]
    if is_bare(first, language) or not pattern(language, r"<choice.conclusion>.*[.。]\W*$").match(last):
        return False
    return restated(last, question, language) >= restated(first, question, language)
