"""Stage 3: the tree is held against the JSON Schema, and what is wrong is put into a user's words.

The tree is mended in place, so that later stages can look for further faults: a misspelt key or choice takes its
likely spelling, and any other bad value is marked as faulty.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from apnn import specs
from apnn.compiler.language.keys import homes, meant
from apnn.compiler.language.report import Report, counted, listed
from apnn.compiler.language.tree import Item

_CURVED = {"geometry", "metric", "coordinates", "cylindrical", "spherical", "polar", "curvilinear", "mesh"}
_CURVED_REFUSAL = "curved geometry is not supported", "state the problem in Cartesian coordinates on a box"
_INFLOW = "write `{inflow: 0}` where nothing enters, or `{inflow: …}` with what does"
_BARE_CONDITIONS = {  # words that cannot stand alone as a boundary condition
    **dict.fromkeys(("vacuum", "absorbing", "inflow"), _INFLOW),
    "dirichlet": f"for a field, write `{{dirichlet: 0}}`; for a kinetic unknown, {_INFLOW}",
    "maxwell": "write, say, `{maxwell: {accommodation: 0.8, T: 1}}`",
    "robin": "write, say, `{robin: {a: 1, b: 0.5, value: 0}}`",
}
_TYPE_WORDS = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "null": "nothing",
}
_BOUND_WORDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}

# To JSON Schema 1e3 is an integer, but Python cannot count with it: here it is an error, which is then mended.
_STRICT_INTEGERS = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
_Validator = validators.extend(Draft202012Validator, type_checker=_STRICT_INTEGERS)  # type: ignore[no-untyped-call]


def check_structure(root: Item, report: Report) -> None:
    validator = _Validator(_schema_for(root))
    while True:
        errors = list(validator.iter_errors(root.plain()))
        strays = [(_find(root, each.path), each) for each in errors if each.validator == "additionalProperties"]
        if not strays:
            break
        for item, error in strays:
            _mend_keys(item, error, report)
    for error in sorted(errors, key=lambda each: -len(each.path)):
        item = _find(root, error.path)
        if item.faulty:
            continue
        if error.validator == "required":
            _add_missing(item, error, report)
        else:
            siblings: Any = _find(root, list(error.path)[:-1]).content
            siblings[error.path[-1]] = _mended_value(item, error, report)


def editor_schema() -> dict[str, Any]:
    """The schema of a file as it is written, in which `null` may remove any key."""

    def nullable(schema: dict[str, Any]) -> dict[str, Any]:
        described = {key: schema[key] for key in ("description",) if key in schema}
        return described | {"anyOf": [widened(schema), {"type": "null"}]}

    def widened(schema: dict[str, Any]) -> dict[str, Any]:
        changed: dict[str, Any] = {key: widened(schema[key]) for key in ("then", "else") if key in schema}
        for key, change in (("properties", nullable), ("$defs", widened)):
            if key in schema:
                changed[key] = {name: change(each) for name, each in schema[key].items()}
        if isinstance(schema.get("additionalProperties"), dict):
            changed["additionalProperties"] = nullable(schema["additionalProperties"])
        return schema | changed

    return widened(specs.schema())


def _schema_for(root: Item) -> dict[str, Any]:
    """Knowing the unknowns' names, the schema can tell a misspelt condition from a condition for one unknown."""
    schema = specs.schema()
    declared = root.entries["unknowns"].content if "unknowns" in root.entries else {"f": None}
    if isinstance(declared, dict):
        boundary = schema["$defs"]["boundary"]["else"]
        boundary["properties"] = dict.fromkeys(declared, boundary["additionalProperties"]) | boundary["properties"]
        boundary["additionalProperties"] = False
    return schema


def _find(root: Item, path: Iterable[str | int]) -> Item:
    item: Any = root
    for key in path:
        item = item.content[key]
    found: Item = item
    return found


def _subject(error: ValidationError) -> str:
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error.path)
    return f"`{path[1:]}`" if path else "the spec"


def _mend_keys(item: Item, error: ValidationError, report: Report) -> None:
    schema: Any = error.schema
    allowed, entries = schema.get("properties", {}), item.content
    assert isinstance(entries, dict)
    for key in [key for key in entries if key not in allowed]:
        stray = entries.pop(key)
        home = [] if error.path else homes(key)
        match = None if home else meant(key, allowed)
        if key in _CURVED:
            report.add(stray.key_place, *_CURVED_REFUSAL)
            continue
        fix = f"did you mean `{match}`?" if match else f"use one of {listed(allowed)}"
        if home:
            fix = f"indent it under `{home[0]}`"
        elif not match and not error.path:
            fix = f"if it belongs to the section above, indent it; otherwise, {fix}"
        report.add(stray.key_place, f"{_subject(error)} has no key `{key}`", fix)
        if match and match != "extends":
            known = entries.get(match, stray)
            both = all(isinstance(each.content, dict) and not each.faulty for each in (known, stray))
            entries[match] = known.holding(known.entries | stray.entries) if both else stray
        elif not entries and schema.get("minProperties"):
            entries[next(iter(allowed))] = replace(stray, faulty=True)


def _mended_value(item: Item, error: ValidationError, report: Report) -> Item:
    if error.validator_value == "integer" and isinstance(error.instance, float) and error.instance.is_integer():
        return item.holding(int(error.instance))
    report.add(item.place, *_explain(error))
    choices: Any = error.validator_value if error.validator == "enum" else ()
    match = meant(str(error.instance), choices)
    return item.holding(match) if match else replace(item, faulty=True)


def _add_missing(item: Item, error: ValidationError, report: Report) -> None:
    schema: Any = error.schema
    owner = schema
    if error.schema_path[0] == "else":  # what only a whole spec needs is demanded apart from its description
        owner = specs.schema()["properties"][error.path[0]] if error.path else specs.schema()
    stated = owner["properties"]
    for key in schema["required"]:
        if key not in item.entries:
            report.add(item.place, f"{_subject(error)} lacks `{key}`", f"add `{key}`: {_advice(stated[key])}")
            item.entries[key] = Item(None, item.span, faulty=True)


def _explain(error: ValidationError) -> tuple[str, str]:
    """The cause and the fix."""
    subject, value = _subject(error), error.instance
    schema: Any = error.schema
    demand: Any = error.validator_value
    advice = _advice(schema)
    match error.validator:
        case "enum" if isinstance(value, str) and value in _CURVED:
            return _CURVED_REFUSAL
        case "enum":
            if "periodic" in demand and value in _BARE_CONDITIONS:
                advice = _BARE_CONDITIONS[value]
            elif match := meant(str(value), demand):
                advice = f"did you mean `{match}`?"
            elif "examples" not in schema:
                advice = f"use one of {listed(demand)}"
        case "maxItems" if demand == 2 and isinstance(value, list) and all(type(each) is int for each in value):
            return f"{subject} takes 2 items, and has {len(value)}", "a decimal takes a point, as in [0, 0.5]"
        case "type":
            kinds = [demand] if isinstance(demand, str) else demand
            wanted = schema.get("title") or " or ".join(_TYPE_WORDS[kind] for kind in kinds)
            return f"{subject} must be {wanted}, not {_shown(value)}", advice
        case "minItems" | "maxItems" | "minProperties" | "maxProperties" if isinstance(value, list | dict):
            bound = "at least" if str(error.validator).startswith("min") else "at most"
            return f"{subject} takes {bound} {counted(demand, 'item')}, and has {len(value)}", advice
        case str(keyword) if keyword in _BOUND_WORDS:
            return f"{subject} must be {_BOUND_WORDS[keyword]} {demand}, not {value}", advice
    return f"{subject} cannot be {_shown(value)}", advice


def _advice(schema: dict[str, Any]) -> str:
    if "examples" in schema:
        shown = (str(example).replace("'", "") for example in schema["examples"])
        return "write, say, " + " or ".join(f"`{example}`" for example in shown)
    if schema.get("type") in ("integer", "number"):
        return "write a plain number, not an expression" + "".join(
            f", {words} {schema[key]}" for key, words in _BOUND_WORDS.items() if key in schema
        )
    return str(schema.get("description", "see `apnn schema`"))


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "empty" if value is None else f"`{str(value).lower() if isinstance(value, bool) else value}`"
