"""Names and free text in LaTeX. Whatever they hold, they come out as text that pdfLaTeX can set."""

from __future__ import annotations

import re
import unicodedata

_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK_NAMES.split(), strict=True))
_WORDS = {word: rf"\{word}" for word in (*GREEK.values(), "varphi")} | {
    "eps": r"\varepsilon",
    "epsilon": r"\varepsilon",
    "inf": r"\infty",
    "relative_speed": "|v - v_*|",
    "cos_theta": r"\cos\theta",
}
_SIGNS = {letter: rf"\{word}" for letter, word in GREEK.items()} | {
    "≤": r"\le",
    "≥": r"\ge",
    "−": "-",
    "×": r"\times",
    "·": r"\cdot",
    "→": r"\to",
    "∇": r"\nabla",
    "∂": r"\partial",
    "∫": r"\int",
    "∞": r"\infty",
    "…": r"\ldots",
    "²": "{}^2",
    "³": "{}^3",
    "<": "<",
    ">": ">",
    "|": "|",
    "\\": r"\backslash",
    "~": r"\sim",
    "^": r"\wedge",
}
_PUNCTUATION = {"–": "--", "—": "---", "‘": "`", "’": "'", "“": "``", "”": "''", '"': "''", "ß": r"\ss{}", "ø": r"\o{}"}
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u030c": "v", "\u0327": "c"}
_INDEXED = re.compile(r"(\D+?)(\d+)|([uvqjpcEBP])([xyz]{1,2})")


def text(words: str) -> str:
    return "".join(map(_letter, " ".join(words.split())))


def _letter(letter: str) -> str:
    if letter in _SIGNS:
        return rf"\ensuremath{{{_SIGNS[letter]}}}"
    if letter in _PUNCTUATION:
        return _PUNCTUATION[letter]
    if letter in "#$%&_{}":
        return f"\\{letter}"
    if letter.isascii() and letter.isprintable():
        return f"{{{letter}}}" if letter in "[]" else letter
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"(U+{ord(letter):04X})"


def symbol(name: str) -> str:
    """`rho` as ρ, `v1` and `ux` with subscripts, `Kn` upright."""
    stem = name.rstrip("'′")
    primes = "'" * (stem != name or name.endswith("_"))
    parts = [part for part in stem.split("_") if part]
    if stem in _WORDS or not parts:
        return _word(stem) + primes
    if indexed := _INDEXED.fullmatch(parts[0]):
        parts[:1] = filter(None, indexed.groups())
    head, *indices = map(_word, parts)
    return f"{head}{primes}_{{{','.join(indices)}}}" if indices else head + primes


def _word(word: str) -> str:
    if word in _WORDS:
        return f"{{{_WORDS[word]}}}"
    letters = "".join(_name_letter(letter) for letter in word)
    return letters if len(word) == 1 or word.isdigit() else rf"\mathrm{{{letters}}}"


def _name_letter(letter: str) -> str:
    if letter in GREEK:
        return f"{{{_SIGNS[letter]}}}"
    return letter if letter.isascii() and letter.isalnum() else rf"\text{{{_letter(letter)}}}"


def number(value: float) -> str:
    if abs(value) == float("inf"):
        return r"\infty" if value > 0 else r"-\infty"
    mantissa, _, exponent = f"{value:.6g}".partition("e")
    if not exponent:
        return mantissa
    return f"10^{{{int(exponent)}}}" if mantissa == "1" else rf"{mantissa} \times 10^{{{int(exponent)}}}"
