"""What an experiment has asked and been told, and the journal's records of both."""

import base64
import dataclasses
from array import array

import numpy as np
from numpy.typing import ArrayLike

from unmix import limits
from unmix.data.arguments import as_finite
from unmix.errors import InputError
from unmix.numerics.arrays import Floats, Ints
from unmix.queries.journal import Record
from unmix.queries.oracles import check_replies
from unmix.queries.runs import collapse_runs
from unmix.queries.strategy import Settings

_SAME = 1e-13  # a spreadsheet keeps 15 digits


def settings_record(settings: Settings) -> Record:
    return {"settings": dataclasses.asdict(settings)}


class Ledger:
    """The state that a journal's records add up to. A query's id is its place in the journal."""

    settings: Settings

    def __init__(self) -> None:
        self._distinct: list[Floats] = []
        self._sources = array("q")  # for each id, its place among the distinct queries
        self._replies = array("d")  # for each id; NaN while outstanding
        self._told = array("q")  # ids, in the order of their replies
        self._cancelled: set[int] = set()
        self.n_added = 0

    @property
    def n_ids(self) -> int:
        return len(self._sources)

    @property
    def n_asked(self) -> int:
        return self.n_ids - self.n_added

    @property
    def n_cancelled(self) -> int:
        return len(self._cancelled)

    @property
    def n_charged(self) -> int:
        """The queries that count against the budget."""
        return self.n_asked - self.n_cancelled

    @property
    def n_replies(self) -> int:
        return len(self._told)

    def outstanding(self) -> Ints:
        if self.n_ids == self.n_replies + self.n_cancelled:
            return np.zeros(0, np.int64)
        waiting = np.isnan(self._replies)
        waiting[list(self._cancelled)] = False
        return np.flatnonzero(waiting)

    def told(self, start: int = 0, stop: int | None = None) -> Ints:
        return np.array(self._told[start:stop], np.int64)

    def queries(self, ids: Ints) -> Floats:
        rows = [self._distinct[self._sources[number]] for number in ids.tolist()]
        return np.array(rows).reshape(len(ids), self.settings.n_features)

    def replies(self, ids: Ints) -> Floats:
        return np.array([self._replies[number] for number in ids.tolist()])

    def ask_record(self, queries: Floats) -> Record:
        """Return a record that holds the queries, so that no later strategy need ask them again."""
        distinct, repeats = collapse_runs(queries)
        return {"ask": self.n_ids, "repeats": repeats.tolist(), "queries": _packed(distinct)}

    def add_record(self, queries: ArrayLike, replies: ArrayLike) -> Record:
        rows = self._check_queries(queries)
        told = check_replies(replies, len(rows)).tolist()
        return {"add": self.n_ids, "queries": _packed(rows), "replies": told}

    def cancel_record(self, ids: ArrayLike) -> Record:
        """Return the record of the ids that were not cancelled before, or refuse them all."""
        known = self.check_ids(ids)
        if (answered := ~np.isnan(self.replies(known))).any():
            raise InputError(
                f"Query {known[answered][0]} already has a reply. Nothing was cancelled."
            )
        return {"cancel": sorted(set(known.tolist()) - self._cancelled)}

    def tell_record(
        self, ids: ArrayLike, replies: ArrayLike, queries: ArrayLike | None = None
    ) -> Record:
        """Return the record of the replies that are new, or refuse them all."""
        known = self.check_ids(ids)
        new: dict[int, float] = {}
        for number, reply in zip(known.tolist(), check_replies(replies, len(known)), strict=True):
            earlier = new.get(number, self._replies[number])
            if earlier != earlier:  # NaN: still outstanding
                new[number] = float(reply)
            elif abs(reply - earlier) > _SAME * abs(earlier):
                raise InputError(
                    f"Query {number} already has the reply {earlier:.15g}, and cannot also have "
                    f"{reply:.15g}. None of these replies was recorded."
                )
        record = {"tell": list(new), "replies": list(new.values())}
        return record if queries is None else record | self._changes(known, queries)

    def _changes(self, ids: Ints, queries: ArrayLike) -> Record:
        """Return the part of a record that holds the queries which were not run as asked."""
        rows, asked = self._check_queries(queries), self.queries(ids)
        if len(rows) != len(ids):
            raise InputError(f"Expected {len(ids):,} queries, one an id, but got {len(rows):,}.")
        differs = (np.abs(rows - asked) > _SAME * np.abs(asked)).any(axis=1)
        if (settled := differs & ~np.isnan(self.replies(ids))).any():
            raise InputError(
                f"Query {ids[settled][0]} already has a reply, and was then recorded with other "
                "entries. None of these replies was recorded."
            )
        changes = {"changed": ids[differs].tolist(), "queries": _packed(rows[differs])}
        return changes if differs.any() else {}

    def _check_queries(self, queries: ArrayLike) -> Floats:
        """Return queries as rows. A table's columns are found by the features' names."""
        names, n_features = self.settings.feature_names, self.settings.n_features
        if names and set(names) <= set(getattr(queries, "columns", ())):
            queries = queries[list(names)]  # type: ignore[index, call-overload]
        if getattr(queries, "size", 0) > limits.MAX_BATCH_ENTRIES:
            raise InputError(
                f"queries has over {limits.MAX_BATCH_ENTRIES:,} entries. Give them in parts."
            )
        rows = np.atleast_2d(as_finite("queries", queries))
        if rows.shape[1:] != (n_features,):
            raise InputError(f"queries must have {n_features:,} columns, not shape {rows.shape}.")
        return rows

    def check_ids(self, ids: ArrayLike) -> Ints:
        """Return ids that were all handed out."""
        numbers = as_finite("ids", ids)
        if numbers.ndim != 1 or np.asarray(ids).dtype == bool:
            raise InputError("ids must be a flat list of the whole numbers that ask gave.")
        unknown = (numbers != np.rint(numbers)) | (numbers < 0) | (numbers >= self.n_ids)
        if unknown.any():
            issued = f"they run from 0 to {self.n_ids - 1}" if self.n_ids else "none was asked"
            raise InputError(
                f"No query has the id {numbers[unknown][0]:.15g}: {issued}. Nothing was recorded."
            )
        return numbers.astype(np.int64)

    def apply(self, record: Record) -> None:
        """Take in one record of the journal, whole or not at all."""
        if not hasattr(self, "settings") and "settings" not in record:
            raise InputError("it comes before any settings.")
        if "ask" in record:
            self._issue(record["ask"], self._unpacked(record), record["repeats"])
        elif "add" in record:
            rows = self._unpacked(record)
            replies = check_replies(record["replies"], len(rows))
            self._issue(record["add"], rows, [1] * len(rows))
            self.n_added += len(rows)
            self._apply_tell({"tell": range(record["add"], self.n_ids), "replies": replies})
        elif "tell" in record:
            self._apply_tell(record)
        elif "cancel" in record:
            self._cancelled.update(self.cancel_record(record["cancel"])["cancel"])
        else:
            settings = Settings(**record["settings"])
            if self.n_ids and settings.n_features != self.settings.n_features:
                raise InputError("n_features has changed.")
            self.settings = settings

    def _issue(self, first: int, distinct: Floats, repeats: list[int]) -> None:
        """Give ids to some queries, each of which takes so many in a row."""
        if first != self.n_ids:
            raise InputError(f"its first id should be {self.n_ids}, so a line is lost or extra.")
        if len(repeats) != len(distinct):
            raise InputError(f"it holds {len(distinct):,} queries, not {len(repeats):,}.")
        if sum(repeats) * self.settings.n_features > limits.MAX_BATCH_ENTRIES:
            raise InputError("it holds more queries than are ever asked at once.")
        sources = len(self._distinct) + np.repeat(np.arange(len(distinct)), repeats)
        self._distinct.extend(distinct)
        self._sources.frombytes(sources.astype(np.int64).tobytes())
        self._replies.extend(array("d", [np.nan]) * len(sources))

    def _apply_tell(self, record: Record) -> None:
        new = self.tell_record(record["tell"], record["replies"])
        if "changed" in record:
            ids, rows = self.check_ids(record["changed"]), self._unpacked(record)
            for number, row in dict(zip(ids.tolist(), rows, strict=True)).items():
                self._sources[number] = len(self._distinct)
                self._distinct.append(row)
        for number, reply in zip(new["tell"], new["replies"], strict=True):
            self._replies[number] = reply
        self._told.extend(new["tell"])
        self._cancelled.difference_update(new["tell"])  # a reply that came after all

    def _unpacked(self, record: Record) -> Floats:
        numbers = np.frombuffer(base64.b64decode(record["queries"], validate=True), "<f8")
        return as_finite("queries", numbers).reshape(-1, self.settings.n_features)


def _packed(queries: Floats) -> str:
    return base64.b64encode(queries.astype("<f8").tobytes()).decode()
