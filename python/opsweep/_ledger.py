"""Gathers the checks of a pytest session into results files."""

import contextlib
import json
import os
import time
from collections import Counter
from pathlib import Path

from . import _native
from ._results import Document, joined

RUNNING = "pytest is still running, or was killed"

Entry = tuple[str, Document]  # a test, and one check that it made


def withdraw(folder: Path) -> None:
    """Makes the folder's results read as incomplete, so that a kill leaves no old verdict standing.

    Where it cannot be written, the session's end says so.
    """
    with contextlib.suppress(ValueError, OSError):
        if (folder / "results.json").exists():
            _native.mark_superseded(os.fsencode(folder))
        else:
            _write(folder, _nothing(RUNNING))


def _nothing(unfinished: str) -> Document:
    state = {"complete": not unfinished, "unfinished": unfinished, "kernels": []}
    return {"format": 1, "seed": "", "command": "run", "device": {"kind": "none"}, **state}


def _skipped_check(test: str, why: str) -> Document:
    """It has the form of an operator with no kernel, since the test never named either."""
    reason = f"pytest skipped this test, which makes a check{why and ': '}{why}"
    state = {"status": "skipped", "reason_code": "skipped_check", "reason": reason}
    return {"name": "", "op": test, "dtype": "", "cases": 0, "findings": [], **state}


def _write(folder: Path, document: Document) -> None:
    _native.write_results(os.fsencode(folder), json.dumps(document))


def _label(document: Document) -> str:
    device, command = document["device"], document["command"]
    if command == "compare":
        return "arrays"
    label: str = device.get("arch") or device["kind"]
    label = f"sim-{label}" if device["kind"] == "sim" else label
    return label if command == "run" else f"{label}-{command}"


def _title(kernel: Document) -> tuple[str, str, str]:
    return kernel["name"], kernel["op"], kernel["dtype"]


def _joined(entries: list[Entry]) -> Document:
    seed = Counter(document["seed"] for _, document in entries).most_common(1)[0][0]
    titles = Counter(_title(kernel) for _, document in entries for kernel in document["kernels"])
    taken: Counter[tuple[str, str, str]] = Counter()
    kernels = []
    for test, document in entries:
        for kernel in map(dict, document["kernels"]):
            # Reports take kernels of one title for the same.
            if titles[_title(kernel)] > 1:
                kernel["name"] += f" in {test}"
            taken[_title(kernel)] += 1
            if taken[_title(kernel)] > 1:
                kernel["name"] += f" #{taken[_title(kernel)]}"
            if document["seed"] != seed and document["command"] == "run":
                note = f"its seed was {document['seed']}"
                kernel["notes"] = [*kernel.get("notes", []), note]
            kernels.append(kernel)
    return joined([document for _, document in entries]) | {"seed": seed, "kernels": kernels}


class Ledger:
    """A results file is of one device and one command, so a session may need several.

    The folder's own file has the sweeps, of a GPU if there were any. Each other kind has a
    subfolder, and what did not pass there is in the folder's own file too, where no gate misses it.
    """

    def __init__(self, folder: Path, commit: str | None = None) -> None:
        self.folder = folder
        self.commit = commit
        self.skipped: dict[str, str] = {}  # why, by test
        self.groups: dict[str, list[Entry]] = {}
        self.unfinished = ""
        self.next_save = 0.0

    def add(self, test: str, document: Document) -> None:
        if self.commit:
            is_the_checkouts = document.get("commit", "").startswith(self.commit)
            modified = is_the_checkouts and document.get("modified", False)
            document = document | {"commit": self.commit, "modified": modified}
        self.groups.setdefault(_label(document), []).append((test, document))
        self.unfinished = document.get("unfinished", self.unfinished)
        # Each save writes everything, so a long session spaces them out.
        if (began := time.monotonic()) >= self.next_save:
            with contextlib.suppress(ValueError):
                self._save(RUNNING)
            self.next_save = began + 20 * (time.monotonic() - began)

    def close(self, unfinished: str) -> list[str]:
        """Gives lines for the user. Raises ValueError where the results cannot be written."""
        unfinished = unfinished or self.unfinished
        documents = [document for group in self.groups.values() for _, document in group]
        if len({document["commit"] for document in documents if "commit" in document}) > 1:
            unfinished = unfinished or "the checkout moved to another commit during the session"
        lines = [f"results in {folder / 'results.json'}" for folder in self._save(unfinished)]
        if documents and (seeds := _native.seeds_text(json.dumps(joined(documents)))):
            lines.append(seeds)
        if self.skipped:
            lines.append(f"tests with a check that were skipped: {len(self.skipped)}")
        return lines + ([f"they are incomplete: {unfinished}"] if unfinished else [])

    def _save(self, unfinished: str) -> list[Path]:
        skipped = [_skipped_check(test, why) for test, why in sorted(self.skipped.items())]
        if not self.groups:
            _write(self.folder, _nothing(unfinished) | {"kernels": skipped})
            return [self.folder]
        state = {"complete": not unfinished, "unfinished": unfinished}
        documents: dict[str, Document] = {
            label: _joined(sorted(entries, key=lambda entry: entry[0])) | state
            for label, entries in self.groups.items()
        }

        def rank(label: str) -> tuple[bool, bool, str]:
            document = documents[label]
            return document["command"] != "run", document["device"]["kind"] != "cuda", label

        first, *others = sorted(documents, key=rank)
        for label in others:
            _write(self.folder / label, documents[label])
            documents[first]["kernels"] += [
                {**kernel, "name": f"{kernel['name']} [{label}]"}
                for kernel in documents[label]["kernels"]
                if kernel["status"] != "pass"
            ]
        documents[first]["kernels"] += skipped
        _write(self.folder, documents[first])
        return [self.folder, *(self.folder / label for label in others)]
