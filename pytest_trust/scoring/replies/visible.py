"""A reply's text without reasoning blocks and markup, and its sentences. No language is assumed."""

import re
import unicodedata

# Scripts written without spaces, where a word may begin or end at any character.
UNSPACED = "\u2e80-\u9fff"
WORD_CHARACTER = rf"[^\W_{UNSPACED}]"
LETTER = rf"[^\W\d_{UNSPACED}]"
# Like \b, but also true between two Chinese characters and beside punctuation.
EDGE = rf"(?:(?<!{WORD_CHARACTER})|(?!{WORD_CHARACTER}))"

_READ_AT_EACH_END = 2000
# A model in a loop writes no full stop. In parts of this size, reading takes time in proportion to length.
_SENTENCE_PART = re.compile(r".{1,600}(?: |$)|.{600}")
# Colours, cursor moves and links. A spreadsheet stores the escape character as "_x001B_".
_TERMINAL_CODE = re.compile(
    r"(?:\x1b|_x001[bB]_)(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|\([A-Z])"
)
_REASONING_TAG = re.compile(
    r"[<\[◁](/?)(?:think|thinking|thought|reasoning|reflection|scratchpad)[>\]▷]", re.IGNORECASE
)
_SPECIAL_TOKEN = re.compile(r"<\|[^|<>]*\|>|</?s>|<end_of_\w+>|<eos>|<pad>")
_LATEX_WRAPPER = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}")
_FINAL_ANSWER = re.compile(r"<answer>([^<]*)(?:</answer>|$)|\\boxed\{([^{}]*)\}", re.IGNORECASE)
_MARKUP = re.compile(
    r"\*\*+|`+|(?<![\w*)])\*(?=\w)|(?<=[\w.])\*(?![\w(|])|(?<!\w)_+|(?<!_)_+(?![\w{])"
    r"|</?(?:b|i|p|em|strong)>|^[ \t]*(?:#+|>|[-*•])[ \t]+",
    re.MULTILINE,
)
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’ʼ", "'")
    | dict.fromkeys("“”„«»「」", '"')
    | dict.fromkeys("‐‑–−", "-")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff\ufe0f¿¡", "")
    | {"—": " - ", "、": ",", "【": "[", "】": "]", "\r": "\n"}
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DMS][rst]\.)(?<!\b[DMS]r[as]\.)\s+|(?<=。)|(?<=[!?])(?=[^\x00-\x7f])|\n"
)


def without_terminal_codes(text: str) -> str:
    return _TERMINAL_CODE.sub("", text)


def visible_text(text: str) -> str:
    """The reply as a chat window shows it: with no reasoning block, closed or not."""
    text = without_terminal_codes(text)
    kept: list[str] = []
    thinking, position = False, 0
    for tag in _REASONING_TAG.finditer(text):
        closing = bool(tag[1])
        if closing and not thinking:
            kept.clear()  # Some chat templates put the opening tag in the prompt.
        elif not thinking:
            kept.append(text[position : tag.start()])
        thinking, position = not closing, tag.end()
    if not thinking:
        kept.append(text[position:])
    return _SPECIAL_TOKEN.sub(" ", " ".join(kept)).strip()


def ends_in_reasoning(text: str) -> bool:
    """A reasoning block was opened and never closed."""
    closing_marks = _REASONING_TAG.findall(text)
    return bool(closing_marks) and not closing_marks[-1]


def with_reasoning(text: str) -> str:
    """All that the model wrote, without the tags."""
    return _SPECIAL_TOKEN.sub(" ", _REASONING_TAG.sub("\n", without_terminal_codes(text)))


def plain(text: str) -> str:
    """One form for each character, and no Markdown."""
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = _MARKUP.sub("", _LATEX_WRAPPER.sub(r"\1", text))
    return re.sub(r"(?:\n ?){3,}", "\n\n", re.sub(r"[^\S\n]+", " ", text)).strip()


def answer_text(reply: str) -> str:
    """The plain, visible reply, or only the part that it marks as its final answer."""
    text = plain(visible_text(reply))
    marked = {(tagged or boxed).strip() for tagged, boxed in _FINAL_ANSWER.findall(text)}
    if len(marked) == 1:
        text = marked.pop()
    return text if len(text) <= 2 * _READ_AT_EACH_END else _both_ends(text)


def _both_ends(text: str) -> str:
    """A model that is stuck in a loop can write pages. An answer stands at the start or at the end."""
    return f"{text[:_READ_AT_EACH_END]} ... {text[-_READ_AT_EACH_END:]}"


def sentences(text: str) -> list[str]:
    parts = (part for whole in _SENTENCE_END.split(text) for part in _SENTENCE_PART.findall(whole))
    return [part.strip() for part in parts if any(map(str.isalnum, part))]


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    return "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
