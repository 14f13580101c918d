"""Stage 2: `extends` and `--set` are folded into one tree."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from apnn import specs
from apnn.compiler.errors import Place, refusal
from apnn.compiler.language import limits
from apnn.compiler.language.keys import homes
from apnn.compiler.language.load import load_file, load_mapping, load_text
from apnn.compiler.language.report import Report, attempt, suggest
from apnn.compiler.language.tree import Item, Source, Span
from apnn.compiler.model import SIDES, Spec
from apnn.compiler.settings import AxisBasis

_EXCLUSIVE_KEYS = {"range", "guess", "inflow", "diffuse", "maxwell", "dirichlet", "neumann", "robin"}
_TWO_SETTINGS = re.compile(r"[-+.\de]+[,;\s]+[\w.]+=")
_TERMS_OF_ONE_TYPE = ("macro", "micro", "residual")


def assemble(spec: Spec, settings: Sequence[str], report: Report) -> Item:
    """The tree of `spec` over all that it extends, with `settings` applied and the name filled in."""
    if isinstance(spec, Mapping):
        own, name, chain = load_mapping(spec, report), "spec", []
    else:
        path = _locate(str(spec), Path(), Place(str(spec)))
        own, name, chain = load_file(path, report), path.stem, [path.resolve()]
    root = _inherit(own, chain, report)
    if own.entries.get("name") is None:
        root = root.holding(root.entries | {"name": root.holding(name)})
    for setting in settings:
        root = attempt(_apply_setting, root, setting, report) or root
    return root.holding({"name": root.holding(name)} | root.entries)


def _locate(reference: str, folder: Path, place: Place, besides: Sequence[Path] = ()) -> Path:
    """A file wins over a library spec of the same name, unless that file is the one asking."""
    path = folder / os.path.expanduser(reference)  # noqa: PTH111 - unlike Path's, this never raises
    library_name = reference.removesuffix(".yaml")
    in_library = library_name in specs.names()
    if os.path.isfile(path) and not (in_library and path.resolve() in besides):  # noqa: PTH113 - likewise
        return path
    if in_library:
        return specs.path(library_name)
    nearby = [file.name for file in folder.glob("*.y*ml")]
    fix = suggest(reference, nearby + specs.names(), "check the path; `apnn list` shows the library")
    raise refusal(place, f"`{reference}` is neither a file nor a library spec", fix)


def _inherit(own: Item, chain: list[Path], report: Report) -> Item:
    if not isinstance(own.content, dict):
        cause = "the spec is empty" if own.content is None else "a spec is a mapping of sections, and this is not one"
        raise refusal(own.span.place, cause, "write `domain:`, `equation:` and so on; `apnn new NAME` gives a start")
    entries = dict(own.entries)
    parent = entries.pop("extends", None)
    if parent is None or parent.content is None:
        return _merge(None, own.holding(entries), ())
    if not isinstance(parent.content, str):
        raise refusal(parent.place, "`extends` takes one spec", "give a path or a library name")
    path = _locate(parent.content, parent.span.source.folder, parent.place, chain[-1:])
    if path.resolve() in chain:
        cycle = " → ".join(file.name for file in [*chain[chain.index(path.resolve()) :], path])
        raise refusal(parent.place, f"`extends` runs in a cycle: {cycle}", "remove one `extends`")
    if len(chain) > limits.EXTENDS_DEPTH:
        raise refusal(parent.place, f"`extends` goes more than {limits.EXTENDS_DEPTH} deep", "merge some of the files")
    base = _inherit(load_file(path, report), [*chain, path.resolve()], report)
    return _merge(base, own.holding(entries), ())


def _merge(base: Item | None, change: Item, path: tuple[str, ...], exact_depth: int = 0) -> Item:
    """`change` laid over `base`. A setting names one key, so nothing above `exact_depth` is replaced whole."""
    if not isinstance(change.content, dict):
        return change
    entries = _inherited(base, change.content, path, len(path) < exact_depth) if base else {}
    for key, item in change.content.items():
        if item.content is None and item.blank and key not in entries and path in (("parameters",), ("definitions",)):
            entries[key] = item  # not a removal, but a value left out, for the schema to refuse
        elif item.content is None:
            entries.pop(key, None)
        else:
            entries[key] = _merge(entries.get(key), item, (*path, key), exact_depth)
    return (base if base and entries and len(path) < exact_depth else change).holding(entries)


def _inherited(base: Item, changes: dict[str, Item], path: tuple[str, ...], one_key: bool) -> dict[str, Item]:
    """The entries of `base` that survive under `changes`."""
    entries = dict(base.content) if isinstance(base.content, dict) else {}
    match path:
        case ():
            if "unknowns" not in entries and _adds_only_fields(changes.get("unknowns")):
                entries["unknowns"] = base.holding({"f": base.holding("kinetic")})
            if "uncertainty" in changes and "random_modes" in base.section("discretization"):
                entries["discretization"] = _without(entries["discretization"], "random_modes", "random_nodes")
        case ("boundary", _) if changes.keys() <= set(SIDES):
            return entries if entries.keys() & set(SIDES) else dict.fromkeys(SIDES, base)
        case ("parameters", _) | ("uncertainty", "variables", _) | ("boundary", _) | ("boundary", _, _):
            switches_kind = path[0] != "uncertainty" and (changes.keys() & _EXCLUSIVE_KEYS) - entries.keys()
            return entries if one_key and not switches_kind else {}
        case ("unknowns", _) if isinstance(base.content, str):
            return {"type": base}
        case ("definitions",):
            restated = {_head(key) for key in changes}
            return {key: item for key, item in entries.items() if key in changes or _head(key) not in restated}
        case ("loss",) if "type" in changes:
            return _for_loss_type(entries, changes["type"].content)
        case ("discretization",):
            return _for_resolution(entries, changes)
    return entries


def _adds_only_fields(unknowns: Item | None) -> bool:
    if unknowns is None or not isinstance(unknowns.content, dict):
        return False
    return all(item.content != "kinetic" for _, item in unknowns.walk())


def _head(key: str) -> str:
    return key.partition("(")[0].strip()


def _for_loss_type(entries: dict[str, Item], new_type: object) -> dict[str, Item]:
    old_type = entries["type"].content if "type" in entries else None
    if new_type == old_type:
        return entries
    if new_type != "weighted_l2":
        entries.pop("weight", None)
    terms = entries.get("terms")
    if terms and isinstance(terms.content, dict) and "apnn" in (old_type, new_type):
        kept = {name: item for name, item in terms.content.items() if not name.startswith(_TERMS_OF_ONE_TYPE)}
        entries["terms"] = terms.holding(kept)
    return entries


def _for_resolution(entries: dict[str, Item], changes: dict[str, Item]) -> dict[str, Item]:
    """A run's spec states both `degree` and the modal sizes, and each would cap a change of the other."""
    if "degree" not in entries or "axes" not in entries:
        return entries
    axes, source = entries["axes"], entries["degree"].span.source
    tied = [
        name
        for name, axis in axes.entries.items()
        if "size" in axis.entries
        and axis.entries["size"].span.source == source
        and AxisBasis(axis.option("basis"), axis.option("size")).modal
    ]
    if "degree" in changes:
        entries["axes"] = axes.holding(axes.entries | {name: _without(axes.entries[name], "size") for name in tied})
    elif "axes" in changes and any("size" in changes["axes"].section(name) for name in tied):
        del entries["degree"]
    return entries


def _without(item: Item, *keys: str) -> Item:
    return item.holding({key: entry for key, entry in item.entries.items() if key not in keys})


def _apply_setting(root: Item, setting: str, report: Report) -> Item:
    source = Source("--set", setting, Path())
    key, _, value = setting.partition("=")
    key_span = Span(source, 0, len(key))
    path = tuple(part.strip() for part in key.split("."))
    if not value.strip() or not all(path) or len(path) > limits.YAML_DEPTH:
        raise report.add(source.place(0, len(setting)), "a setting is KEY=VALUE", "write, say, Kn=0.1 or loss.type=l2")
    if path[-1].isdecimal() or "[" in key:
        raise report.add(key_span.place, "a list is set whole", 'write, say, "domain.space.x=[0, 2]"')
    if _TWO_SETTINGS.match(value):
        place = source.place(len(key) + 1, len(setting))
        raise report.add(place, "this holds a second setting", "give each its own --set")
    sections = _sections_by_key(root, dotted=len(path) > 1)
    section = sections.get(_head(path[0]))
    if section is None:
        cause = f"`{path[0]}` is not a parameter, a definition or a section of this spec"
        raise report.add(key_span.place, cause, _whole_key(root, path[0], setting, sections))
    if section != path[0]:
        path = (section, *path)
    change = replace(load_text(source, report, len(key) + 1), key=key_span)
    for part in reversed(path):
        change = Item({part: change}, key_span, key_span)
    return _merge(root, change, (), exact_depth=len(path))


def _sections_by_key(root: Item, dotted: bool) -> dict[str, str]:
    """What a setting may start with, and the section of each. A section's name wins only in a dotted key."""
    sections = {section: section for section in specs.schema()["properties"] if section != "extends"}
    for section in ("definitions", "parameters"):
        names = map(_head, root.section(section))
        sections |= {name: section for name in names if not dotted or name not in sections}
    return sections


def _whole_key(root: Item, key: str, setting: str, known: Iterable[str]) -> str:
    """The fix for a setting whose key lacks its section, or is misspelt."""
    stated = [".".join(map(str, path[:-1])) for path, _ in root.walk() if path[-1:] == (key,)]
    if found := dict.fromkeys([*stated, *homes(key)]):
        return "write " + " or ".join(f"{section}.{setting}" for section in found)
    return suggest(key, known, f"to add a parameter, write parameters.{setting}")
