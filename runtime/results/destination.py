"""Writes a file or a folder whole or not at all, and never over anything that apnn did not write."""

from __future__ import annotations

import errno
import glob
import os
import re
import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from apnn.compiler.errors import ApnnError, InputError

RECORD, SPEC, WEIGHTS, CHECKPOINT = "run.json", "spec.yaml", "weights.safetensors", "checkpoint.zip"
MODULE, MARKDOWN, LATEX = "equations.py", "derivation.md", "derivation.tex"
LONGEST_NAME = 60
CHECKPOINT_SECONDS = 5.0  # between two checkpoints, by default


def folder_name(name: str) -> str:
    """A spec's name, which is free text, as one harmless part of a path."""
    return re.sub(r"[^\w.=+-]+", "_", name)[:LONGEST_NAME].strip("._-") or "spec"


def is_compiled_output(folder: Path) -> bool:
    return all(os.path.isfile(folder / name) for name in (MODULE, MARKDOWN, LATEX))  # noqa: PTH113 - never raises


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Keep other processes and threads from writing `out`. The system lifts the lock when a process dies."""
    import filelock  # it takes 80 ms, which `validate` need not pay

    with ExitStack() as stack:
        try:
            target = out.resolve()
            path = target.parent / f".{target.name}.lock"  # beside the folder, which may be renamed
            lock = filelock.FileLock(path, blocking=False, is_singleton=True)
            stack.enter_context(lock)
        except filelock.Timeout:
            raise InputError(f"another process is writing {out}. Wait for it to end, or choose another --out") from None
        except OSError as error:
            raise _unwritable(out, error) from None
        try:
            yield
        finally:
            if lock.lock_counter == 1:
                with suppress(OSError):
                    path.unlink()


def check_folder(out: Path, force: bool) -> None:
    """Raise `InputError` unless `write_folder` may write here."""
    try:
        _check_vacancy(out, force)
        existing = next(parent for parent in out.resolve().parents if parent.exists())
        tempfile.TemporaryDirectory(dir=existing).cleanup()
    except OSError as error:
        raise _unwritable(out, error) from None


def write_folder(out: Path, files: Mapping[str, bytes], force: bool) -> None:
    """Write beside `out`, and rename. If only the renaming fails, the files are kept and the error says where."""
    target = out.resolve()
    draft, former = _sibling(target, "new"), _sibling(target, "old")
    try:
        draft.mkdir(parents=True)
        for name, content in files.items():
            (draft / name).write_bytes(content)
            _flush(draft / name)
    except BaseException as error:
        shutil.rmtree(draft, ignore_errors=True)
        if isinstance(error, OSError):
            raise ApnnError(f"cannot write to {out}: {error.strerror}") from None
        raise
    try:
        with claimed(out):
            _check_vacancy(out, force)
            if target.exists():
                target.rename(former)
            draft.rename(target)
    except (OSError, InputError) as error:
        raise ApnnError(f"the result is in {draft}, since it could not be moved to {out}: {error}") from None
    shutil.rmtree(former, ignore_errors=True)


def write_file(out: Path, content: bytes) -> None:
    with replacing(out) as draft:
        draft.write_bytes(content)


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """A path to write to, which becomes `out` if the block ends well, and is removed if not."""
    draft = _sibling(out, "new")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            _flush(draft)
            draft.replace(out)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(out, error) from None


def remove_drafts(path: Path) -> None:
    """A process that is killed while it replaces a file leaves its draft."""
    for draft in _drafts(path):
        draft.unlink()


def _drafts(path: Path) -> list[Path]:
    return list(path.parent.glob(f"{glob.escape(path.name[:LONGEST_NAME])}.new-{'[0-9a-f]' * 8}"))


def _flush(path: Path) -> None:
    """So that a power cut cannot leave the new name with no content."""
    with path.open("rb+") as file:
        os.fsync(file)


def _unwritable(out: Path, error: OSError) -> ApnnError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ApnnError(f"cannot write to {out}: {error.strerror}")
    return InputError(f"cannot write to {out}: {error.strerror}. Choose another --out")


def _sibling(path: Path, role: str) -> Path:
    return path.parent / f"{path.name[:LONGEST_NAME]}.{role}-{secrets.token_hex(4)}"


def _check_vacancy(out: Path, force: bool) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out} is a file, and a folder is needed. Choose another --out")
    if Path.cwd().is_relative_to(out.resolve()) or out.is_mount():
        raise InputError(f"{out} is in use as the working folder or a mount. Name a new folder inside it with --out")
    entries = {entry.name for entry in set(out.iterdir()).difference(_drafts(out / CHECKPOINT))}
    compiled = {MODULE, MARKDOWN, LATEX, "__pycache__"} if is_compiled_output(out) else set()
    if entries - compiled and not _is_run(out, entries):
        raise InputError(f"{out} holds files that are no part of a run or of compiled output. Choose another --out")
    if CHECKPOINT in entries and not force:
        raise InputError(
            f"{out} holds an unfinished run. Continue it with `solve --resume`, or replace it with --force"
        )
    if entries and not force:
        raise InputError(f"{out} exists. Choose another --out, or replace it with --force")


def _is_run(folder: Path, entries: set[str]) -> bool:
    """Whether finished, unfinished or damaged. Other programs also write a run.json or a checkpoint.zip."""
    if RECORD in entries and ({SPEC, WEIGHTS} <= entries or WEIGHTS.encode() in (folder / RECORD).read_bytes()):
        return True
    if CHECKPOINT not in entries:
        return False
    try:
        with zipfile.ZipFile(folder / CHECKPOINT) as archive:
            return not {RECORD, WEIGHTS}.isdisjoint(archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return True
