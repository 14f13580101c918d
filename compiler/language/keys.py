"""What a user may have meant by a key or a choice that the schema does not have there."""

from __future__ import annotations

from collections.abc import Collection

from apnn import specs
from apnn.compiler.language.report import nearest

_OTHER_WORDS = {
    "parameters": "constants params",
    "equation": "pde pdes",
    "initial": "ic ics initial_condition initial_conditions initial_data",
    "boundary": "bc bcs boundary_condition boundary_conditions",
    "lower": "left bottom min",
    "upper": "right top max",
    "specular": "reflecting reflective reflection mirror symmetry",
    "neumann": "outflow open transmissive",
    "T": "temperature tw t_w",
    "u": "velocity uw u_w",
    "knudsen": "kn eps epsilon",
    "acoustic": "euler hyperbolic",
    "diffusive": "parabolic",
    "normal": "gaussian",
    "real": "r reals",
    "depth": "layers",
    "learning_rate": "lr",
    "steps": "epochs iterations",
}


def meant(word: str, choices: Collection[str]) -> str | None:
    """The choice for which `word` is another name, or else a slip."""
    synonyms = (each for each in choices if word.lower() in _OTHER_WORDS.get(each, "").split())
    return next(synonyms, None) or nearest(word, choices)


def homes(key: str) -> list[str]:
    """The sections that have `key` directly under them."""
    schema = specs.schema()
    sections = {name: schema["$defs"].get(name, each) for name, each in schema["properties"].items()}
    return [name for name, section in sections.items() if key in section.get("properties", {})]
