"""A search's outcomes in a file, from which it resumes.

The file is two lines of text: a signature with a checksum, and JSON. It is replaced whole, so a kill at any moment
leaves the old one or the new one.
"""

import json
import os
from hashlib import sha256
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from briskit._atomic import replacing
from briskit._errors import InputError
from briskit.model_selection._fingerprint import fingerprint
from briskit.model_selection._record import Record
from briskit.model_selection._units import Outcome

_SIGNATURE, _VERSION = b"briskit search checkpoint ", 1
_SECONDS_BETWEEN_WRITES = 0.5
_MOST_SHARE_OF_TIME = 0.05  # that writing takes
_WAY_OUT = "Delete it to start afresh, or give checkpoint another path."


class Checkpoint:
    """`seed` stands in for the `random_state=None` of folds and candidates, so that the same are drawn again."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._content = self._read() or {"seed": int(np.random.randint(2**31 - 1)), "marks": None, "outcomes": []}
        self.seed = self._content["seed"]

    def resume(self, record: Record, marks: dict[str, Any]) -> None:
        """Put its outcomes into `record`. `marks` has what they depend on, under the words for a change in it."""
        self._record, found = record, {words: fingerprint(value) for words, value in marks.items()}
        if (earlier := self._content["marks"]) is not None:
            if changes := [words for words in found if earlier.get(words) != found[words]]:
                raise InputError(f"The checkpoint {self._path} was made with {changes[0]}. {_WAY_OUT}")
            try:
                for entry in self._content["outcomes"]:
                    record.add(*_decoded(entry, record))
            except (TypeError, ValueError, AttributeError) as error:
                raise self._damaged() from error
        self._content["marks"] = found
        self._n_written = -1 if earlier is None else record.n_done
        self._next_write, self._has_written_in_batch = 0.0, False
        self.write()  # so that a place which cannot be written to shows at once

    def write_if_due(self) -> None:
        if perf_counter() >= self._next_write:
            self.write()
            self._has_written_in_batch = True

    def end_batch(self) -> None:
        """A long shared fit ends in a burst of outcomes. Only the first is due, and the next wait may be as long."""
        if self._has_written_in_batch:
            self.write()
            self._has_written_in_batch = False

    def write(self) -> None:
        if self._n_written == self._record.n_done:
            return
        start = perf_counter()
        self._content["outcomes"] = [
            [candidate, fold, outcome.scores, outcome.fit_time, outcome.score_time, outcome.error]
            for candidate, outcomes in enumerate(self._record.by_candidate)
            for fold, outcome in outcomes.items()
        ]
        body = json.dumps(self._content, separators=(",", ":")).encode("ascii")
        with replacing(self._path) as temporary:
            temporary.write_bytes(b"%s%d %s\n%s\n" % (_SIGNATURE, _VERSION, _checksum(body), body))
        self._n_written, now = self._record.n_done, perf_counter()
        self._next_write = now + max(_SECONDS_BETWEEN_WRITES, (now - start) / _MOST_SHARE_OF_TIME)

    def _read(self) -> dict[str, Any] | None:
        """None if there is nothing yet, as in a temporary file that has just been made."""
        try:
            with self._path.open("rb") as file:
                if not (start := file.read(len(_SIGNATURE))):
                    return None
                if not _SIGNATURE.startswith(start):
                    raise InputError(f"{self._path} is not a search's checkpoint, or its start is damaged. {_WAY_OUT}")
                heading, body = file.readline().split(), file.read().strip()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"Cannot read the checkpoint {self._path}: {error.strerror}. Name a file.") from error
        try:
            version, checksum = heading
            if int(version) > _VERSION:
                raise InputError(f"The checkpoint {self._path} is from a newer briskit. Upgrade, or delete it.")
            content = json.loads(body) if checksum == _checksum(body) else None
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            raise self._damaged() from error
        match content:
            case {"seed": int(seed), "marks": dict(), "outcomes": list()} if 0 <= seed < 2**32 and int(version) > 0:
                return content
        raise self._damaged()

    def _damaged(self) -> InputError:
        return InputError(f"The checkpoint {self._path} is damaged. {_WAY_OUT}")


def _checksum(body: bytes) -> bytes:
    return sha256(body).hexdigest().encode()


def _decoded(entry: Any, record: Record) -> tuple[int, int, Outcome]:
    match entry:
        case [int(candidate), int(fold), list(scores), float(fit_time), float(score_time), str() | None as error]:
            if 0 <= candidate < len(record.by_candidate) and 0 <= fold < record.n_folds and bool(scores) != bool(error):
                scores = [{name: float(score) for name, score in part.items()} for part in scores]
                return candidate, fold, Outcome(scores, fit_time, score_time, error)
    raise ValueError("an outcome is not one")
