"""The folder of a training, from its first checkpoint to its finished run. The caller has `claimed` it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apnn.compiler.errors import ApnnError, InputError
from apnn.runtime.results import destination, folder
from apnn.runtime.results.destination import CHECKPOINT, RECORD, SPEC
from apnn.runtime.results.record import printable, to_json

SHOWN_DIFFERENCES = 3
SHOWN_LENGTH = 60


def request(document: Mapping[str, Any], files: Mapping[str, bytes], **choices: object) -> bytes:
    """All that has to be the same for one training to continue another: the spec, its tables and the `choices`."""
    tables = {name: hashlib.sha256(content).hexdigest() for name, content in files.items() if name != SPEC}
    spec = {key: value for key, value in document.items() if key != "description"}
    return to_json({**choices, **spec, "tables": tables}).encode()


@dataclass(frozen=True)
class Found:
    run: folder.Run
    finished: bool


def find(out: Path, asked: bytes, resume: bool, force: bool) -> Found | None:
    """What there is to `resume`. With `force`, something else or something damaged counts as nothing."""
    destination.check_folder(out, force or resume)
    if not resume:
        return None
    readers = {CHECKPOINT: folder.read_checkpoint, RECORD: folder.read_run}
    for name in (name for name in readers if (out / name).exists()):
        try:
            run = readers[name](out)
            _require_same(out, run, asked)
        except InputError:
            if not force:
                raise
        else:
            return Found(run, finished=name == RECORD)
    destination.check_folder(out, force)
    return None


def write_checkpoint(out: Path, run: folder.Run) -> None:
    """An earlier run in `out` stays as it is."""
    try:
        destination.write_file(out / CHECKPOINT, run.archive())
    except ApnnError as error:
        raise _left_resumable(out, error) from None


def write_finished(out: Path, run: folder.Run, force: bool) -> None:
    """The checkpoint is there until the run is. The user's files beside it stay, unless a run is replaced."""
    contents = run.contents()
    try:
        if not (out / CHECKPOINT).exists() or (out / RECORD).exists() or destination.is_compiled_output(out):
            destination.write_folder(out, contents, force)
            return
        for name, content in contents.items():  # the record, which makes it a run, comes last
            destination.write_file(out / name, content)
    except ApnnError as error:
        raise _left_resumable(out, error) from None
    for name in (*contents, CHECKPOINT):
        destination.remove_drafts(out / name)
    (out / CHECKPOINT).unlink()


def _left_resumable(out: Path, error: ApnnError) -> ApnnError:
    if not (out / CHECKPOINT).exists():
        return error
    return ApnnError(f"{error}. The last checkpoint is intact, and --resume goes on from it")


def _require_same(out: Path, run: folder.Run, asked: bytes) -> None:
    fix = "Give the options that started it, choose another --out, or replace it with --force"
    if folder.REQUEST not in run.files:
        raise InputError(f"cannot resume {out}: `apnn solve` did not write it. {fix}")
    try:
        differences = list(_differences(json.loads(run.files[folder.REQUEST]), json.loads(asked), ()))
    except (ValueError, RecursionError):
        raise folder.damaged(out, f"{folder.REQUEST} is not JSON") from None
    if differences:
        more = f"; and {len(differences) - SHOWN_DIFFERENCES} more" * (len(differences) > SHOWN_DIFFERENCES)
        raise InputError(f"cannot resume {out}: {'; '.join(differences[:SHOWN_DIFFERENCES])}{more}. {fix}")


def _differences(there: Any, here: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(there, dict) and isinstance(here, dict):
        for key in {**here, **there}:
            yield from _differences(there.get(key), here.get(key), (*path, key))
    elif there != here and path[:1] == ("tables",):
        yield f"the table {printable(path[-1])} differs"
    elif there != here:
        was, now = ("not set" if each is None else printable(str(each))[:SHOWN_LENGTH] for each in (there, here))
        yield f"{printable('.'.join(path))} was {was}, and is now {now}"
