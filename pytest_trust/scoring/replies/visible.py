"""A reply's text without reasoning, markup and LaTeX, and its sentences."""

import re
import unicodedata
from functools import lru_cache

from pytest_trust.data.tags import without_reasoning, without_tokens

# A dollar sign that a digit follows opens a price, so it closes no formula.
_DELIMITED = re.compile(r"\\\$|\$\$|(?<![\w$])\$(?!\s)((?:\\.|[^$\\\n]){1,300})(?<!\s)\$(?!\d)")
_GROUP = r" ?\{([^{}]*)\}"
_WRAPPER = re.compile(rf"\\(?:text(?:bf|it|rm)?|math(?:rm|bf|it)|mbox|operatorname){_GROUP}")
_FRACTION = re.compile(rf"\\[dt]?frac(?:{_GROUP}{_GROUP}| ?(\d)(\d))")
_ROOT = re.compile(rf"\\sqrt{_GROUP}")
_SCRIPT = re.compile(r"([_^])\{(-?\w+)\}")
_DEGREES = re.compile(r"\^ ?(?:\\circ|\{\\circ\})")
_COMMAND = re.compile(r"(?<!\\)\\([a-zA-Z]+|[()\[\],;! %])")
_COMMANDS = (
    dict.fromkeys(["(", ")", "[", "]", "!", "left", "right", "displaystyle"], "")
    | dict.fromkeys([",", ";", " ", "quad", "qquad"], " ")
    | {"%": "%", "times": "×", "cdot": "·", "div": "÷", "pm": "±", "approx": "≈", "degree": "°"}
    | {"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "ne": "≠", "neq": "≠", "pi": "π", "infty": "∞"}
)
_MOST_NESTING = 3

# Scripts written without spaces, where a word may begin or end at any character.
UNSPACED = "\u2e80-\u9fff"
WORD_CHARACTER = rf"[^\W_{UNSPACED}]"
LETTER = rf"[^\W\d_{UNSPACED}]"
# Like \b, but also true between two Chinese characters and beside punctuation.
EDGE = rf"(?:(?<!{WORD_CHARACTER})|(?!{WORD_CHARACTER}))"

# A model in a loop writes no full stop. In parts of this size, reading takes time in proportion to length.
_SENTENCE_PART = re.compile(r".{1,600}(?: |$)|.{600}")
# Colours, cursor moves and links. A spreadsheet stores the escape character as "_x001B_".
_TERMINAL_CODE = re.compile(
    r"(?:\x1b|_x001[bB]_)(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|\([A-Z])"
)
# Unicode's plain forms would make 102 of 10², x2 of x², 1 of ① and 21/2 of 2½.
_POWER = re.compile(r"(?<![⁺⁻⁰¹²³⁴-⁹])(?=[⁺⁻⁰¹²³⁴-⁹])")
_OWN_SYMBOLS = re.compile("([₀-₎①-⓿™℠]+)")
_MIXED_NUMBER = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_ITALICS = re.compile(r"(?<![\w*)])\*(\w[^*\n]{0,300})\*(?![\w*])")
_MARKUP = re.compile(
    r"\*\*+|`+|(?<![\w*)])\*(?=\w)|(?<=[\w.])(?<!\b[A-Z])\*(?![\w(|])|(?<!\w)_+|(?<!_)_+(?![\w{])"
    r"|</?(?:b|i|p|em|strong)>|^[ \t]*(?:#+|>(?! *[-$€£.]?\d)|[-*•])[ \t]+",
    re.MULTILINE,
)
_EMPHASIS = re.compile(
    r"(?<![\w*])(\*{1,3}|_{1,2})([^\s*_](?:[^\n]{0,300}?[^\s*_])??)\1(?![\w*])"
    r"|^```\w*$|`+|</?(?:b|i|p|em|strong)>|^[ \t]*(?:#+|>|[-*•])[ \t]+(?=[^\W\d]|[*\"])",
    re.MULTILINE,
)
# One line makes no list, so its dash is no bullet.
_LONE_MINUS = re.compile(r"\A\s*- (?=[$€£]?\d[^\n]*\s*\Z)")
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’ʼ′", "'")
    | dict.fromkeys("“”„«»「」", '"')
    | dict.fromkeys("‐‑–−", "-")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff\ufe0f¿¡", "")
    | {"—": " - ", "、": ",", "【": "[", "】": "]", "⁄": "/", "\r": "\n"}
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DJMS][rst]\.)(?<!\b[DMS]r[as]\.)(?<!\bvs\.)(?<!\b[ei]\.[ge]\.)"
    r"(?!(?<=\bNo\.) \d)\s+"
    r"|(?<=\w\w\.\") (?=[A-Z])|(?<=。)|(?<=[!?])(?=[^\x00-\x7f])|\n"
)


def without_latex(text: str) -> str:
    text = _DELIMITED.sub(lambda found: found[0] if found[0] == r"\$" else found[1] or "", text)
    if "\\" not in text and "{" not in text:
        return text
    text = _DEGREES.sub("°", text.replace(r"\$", "$").replace("{,}", ","))
    for _ in range(_MOST_NESTING):
        text = _SCRIPT.sub(r"\1\2", _WRAPPER.sub(r"\1", text))
        text = _FRACTION.sub(_fraction, _ROOT.sub(lambda root: f"√{_operand(root[1])}", text))
    return _COMMAND.sub(lambda command: _COMMANDS.get(command[1], command[0]), text)


def _fraction(found: re.Match[str]) -> str:
    mixed = found.string[found.start() - 1 : found.start()].isdigit()  # 2\frac{1}{2}
    return (" " if mixed else "") + "/".join(_operand(part) for part in found.groups() if part is not None)


def _operand(text: str) -> str:
    return text.strip() if re.fullmatch(r"-?[\w.√\\]+", text.strip()) else f"({text})"


def without_terminal_codes(text: str) -> str:
    return _TERMINAL_CODE.sub("", text)


def visible_text(text: str) -> str:
    """Returns the reply as a chat window shows it: with no reasoning block, closed or not."""
    return without_tokens(without_reasoning(without_terminal_codes(text))).strip()


def with_reasoning(text: str) -> str:
    """Returns all that the model wrote, including its reasoning, without the tags."""
    return without_tokens(without_terminal_codes(text))


def folded(text: str) -> str:
    """Unifies characters that mean the same, such as full-width letters and curly quotes."""
    parts = _OWN_SYMBOLS.split(_MIXED_NUMBER.sub(" ", _POWER.sub("^", text.replace("\r\n", "\n"))))
    parts[::2] = [unicodedata.normalize("NFKC", part) for part in parts[::2]]
    return "".join(parts).translate(_TYPOGRAPHY)


def without_emphasis(text: str) -> str:
    """Removes LaTeX, and the marks that can only be Markdown: the stars of "****4821" stay."""
    for _ in range(2):  # **_nested_** or **`nested`**
        text = _EMPHASIS.sub(lambda found: found[2] or "", text)
    return without_latex(text).strip()


@lru_cache(maxsize=1024)  # each parser reads the same reply and options several times
def plain(text: str) -> str:
    """Returns the text with its characters unified, and without Markdown or LaTeX."""
    text = _LONE_MINUS.sub("-", unicodedata.normalize("NFKC", folded(text)))
    text = _MARKUP.sub("", _ITALICS.sub(r"\1", without_latex(text)))
    return re.sub(r"(?:\n ?){3,}", "\n\n", re.sub(r"[^\S\n]+", " ", text)).strip()


def sentences(text: str) -> list[str]:
    parts = (part for whole in _SENTENCE_END.split(text) for part in _SENTENCE_PART.findall(whole))
    return [part.strip() for part in parts if any(map(str.isalnum, part))]


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    return "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))


def lower(text: str) -> str:
    """Returns the text in lower case, with every character at its old position."""
    return text.replace("İ", "i").lower()
