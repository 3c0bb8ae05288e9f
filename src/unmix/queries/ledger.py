"""What an experiment has asked and been told, and the journal's records of both."""

import base64
import dataclasses
from array import array

import numpy as np
from numpy.typing import ArrayLike

from unmix import limits
from unmix.errors import InputError
from unmix.mixtures.parameters import as_finite
from unmix.numerics.arrays import Floats, Ints
from unmix.queries.journal import Record
from unmix.queries.oracles import check_replies
from unmix.queries.runs import collapse_runs
from unmix.queries.strategy import Settings

_SAME_REPLY = 1e-13  # a spreadsheet keeps 15 digits


def settings_record(settings: Settings) -> Record:
    return {"settings": dataclasses.asdict(settings)}


class Ledger:
    """The state that a journal's records add up to. A query's id is its place in the asking."""

    settings: Settings

    def __init__(self) -> None:
        self._distinct: list[Floats] = []
        self._sources = array("q")  # for each id, its place among the distinct queries
        self._replies = array("d")  # for each id; NaN while outstanding
        self._told = array("q")  # ids, in the order of their replies

    @property
    def n_asked(self) -> int:
        return len(self._sources)

    @property
    def n_replies(self) -> int:
        return len(self._told)

    def outstanding(self) -> Ints:
        if self.n_asked == self.n_replies:
            return np.zeros(0, np.int64)
        return np.flatnonzero(np.isnan(self._replies))

    def told(self, start: int = 0, stop: int | None = None) -> Ints:
        return np.array(self._told[start:stop], np.int64)

    def queries(self, ids: Ints) -> Floats:
        rows = [self._distinct[self._sources[number]] for number in ids.tolist()]
        return np.array(rows).reshape(len(ids), self.settings.n_features)

    def replies(self, ids: Ints) -> Floats:
        return np.array([self._replies[number] for number in ids.tolist()])

    def ask_record(self, queries: Floats) -> Record:
        """The queries themselves are stored, so that no later strategy need ask them again."""
        distinct, repeats = collapse_runs(queries)
        packed = base64.b64encode(distinct.astype("<f8").tobytes()).decode()
        return {"ask": self.n_asked, "repeats": repeats.tolist(), "queries": packed}

    def tell_record(self, ids: ArrayLike, replies: ArrayLike) -> Record:
        """Return the record of the replies that are new, or refuse them all."""
        known = self.check_ids(ids)
        new: dict[int, float] = {}
        for number, reply in zip(known.tolist(), check_replies(replies, len(known)), strict=True):
            earlier = new.get(number, self._replies[number])
            if earlier != earlier:  # NaN: still outstanding
                new[number] = float(reply)
            elif abs(reply - earlier) > _SAME_REPLY * abs(earlier):
                raise InputError(
                    f"Query {number} already has the reply {earlier:.15g}, and cannot also have "
                    f"{reply:.15g}. None of these replies was recorded."
                )
        return {"tell": list(new), "replies": list(new.values())}

    def check_ids(self, ids: ArrayLike) -> Ints:
        """Return ids that were all handed out."""
        numbers = as_finite("ids", ids)
        if numbers.ndim != 1 or np.asarray(ids).dtype == bool:
            raise InputError("ids must be a flat list of the whole numbers that ask gave.")
        unknown = (numbers != np.rint(numbers)) | (numbers < 0) | (numbers >= self.n_asked)
        if unknown.any():
            issued = f"they run from 0 to {self.n_asked - 1}" if self.n_asked else "none was asked"
            raise InputError(
                f"No query has the id {numbers[unknown][0]:.15g}: {issued}. "
                "None of these replies was recorded."
            )
        return numbers.astype(np.int64)

    def apply(self, record: Record) -> None:
        """Take in one record of the journal, whole or not at all."""
        if not hasattr(self, "settings") and ("ask" in record or "tell" in record):
            raise InputError("it comes before any settings.")
        if "ask" in record:
            self._apply_ask(record)
        elif "tell" in record:
            new = self.tell_record(record["tell"], record["replies"])
            for number, reply in zip(new["tell"], new["replies"], strict=True):
                self._replies[number] = reply
            self._told.extend(new["tell"])
        else:
            settings = Settings(**record["settings"])
            if self.n_asked and settings.n_features != self.settings.n_features:
                raise InputError("n_features has changed.")
            self.settings = settings

    def _apply_ask(self, record: Record) -> None:
        repeats = np.array(record["repeats"], np.int64)
        numbers = np.frombuffer(base64.b64decode(record["queries"], validate=True), "<f8")
        distinct = as_finite("queries", numbers).reshape(len(repeats), self.settings.n_features)
        if record["ask"] != self.n_asked:
            raise InputError(f"its first id should be {self.n_asked}, so a line is lost or extra.")
        if sum(record["repeats"]) * self.settings.n_features > limits.MAX_BATCH_ENTRIES:
            raise InputError("it holds more queries than are ever asked at once.")
        sources = len(self._distinct) + np.repeat(np.arange(len(distinct)), repeats)
        self._distinct.extend(distinct)
        self._sources.frombytes(sources.astype(np.int64).tobytes())
        self._replies.extend(array("d", [np.nan]) * len(sources))
