r"""LaTeX as the plain text that a person would type: "$\frac{1}{2}$" is "1/2"."""

import re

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
    return " " * mixed + "/".join(_operand(part) for part in found.groups() if part is not None)


def _operand(text: str) -> str:
    return text.strip() if re.fullmatch(r"-?[\w.√\\]+", text.strip()) else f"({text})"
