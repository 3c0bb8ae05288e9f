"""Streams that have categories, a gate or labels, whose levels one further pass must find."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from unmix.data.columns import Columns
from unmix.data.kinds import UNDECIDED, Choice
from unmix.data.membership import Membership, read_known
from unmix.data.observations import Observations
from unmix.data.points import as_points, column_names
from unmix.data.typed import REMEDY, Chosen, apply_choice, decide
from unmix.errors import naming_rows
from unmix.numerics.arrays import Floats
from unmix.streaming.files import Files
from unmix.streaming.formulas import Frames, Read
from unmix.streaming.numbers import Asked, Stream, read_weights
from unmix.streaming.passes import Dataset
from unmix.streaming.tables import open_files, open_tables, refuse_histogram, weight_column
from unmix.tables.columns import choosing_remedy
from unmix.tables.plan import ReadingPlan, plan_reading
from unmix.tables.table import Table


def open_typed_files(
    data: Any, sample_weight: Any, asked: Asked, seed: int
) -> tuple[Stream, Chosen, Membership]:
    asked.check()
    files = Files.of(data)
    weights = weight_column(files, sample_weight)
    if not (weights or asked.gate or asked.labels):
        refuse_histogram(files)
    reading = plan_reading(
        files.head, files.named, weights, asked.family, asked.gate, asked.labels,
        numbers_are_gaussian=asked.numbers_are_gaussian, is_first_block=True,
    )  # fmt: skip
    if reading.is_plain:
        stream = open_files(files, weights, [*reading.choice.families], reading.notes)
        return stream, Chosen(None, reading.choice.plain_family), Membership()
    dataset = open_tables(files, files.head.same_columns(reading.variables), weights)
    frames = Frames(dataset, functools.partial(_read_table, reading, weights), files.head.notes)
    asked = replace(asked, family=reading.family, gate=reading.gate, labels=reading.labels)
    return _open(frames, asked, reading.choice.left_out, choosing_remedy(), seed)


def open_typed_frames(
    dataset: Dataset, head: Any, asked: Asked, seed: int
) -> tuple[Stream, Chosen, Membership]:
    asked.check()
    known = read_known(head, None, asked.gate, asked.labels, asked.context)
    choice = decide(known.data, asked.family, None, asked.numbers_are_gaussian)
    reasons = choice.left_out if choice and column_names(head) else {}
    left_out = {name: why for name, why in reasons.items() if why not in UNDECIDED}
    frames = Frames(dataset, functools.partial(_read_frame, [*left_out]))
    return _open(frames, asked, left_out, REMEDY, seed)


def _open(
    frames: Frames, asked: Asked, left_out: Mapping[Any, str], remedy: str, seed: int
) -> tuple[Stream, Chosen, Membership]:
    """Read a sample that has every level as if it were the data, and then all blocks alike."""
    rows, numbers = frames.represent(seed + 3, with_gaps=True)
    with naming_rows(numbers.item):
        known = read_known(rows, None, asked.gate, asked.labels, asked.context)
        choice = decide(
            known.data, asked.family, None, asked.numbers_are_gaussian, heeds_names=False
        )
        chosen = apply_choice(known.data, choice) if choice else Chosen(known.data, asked.family)
    if choice:
        told = Choice(choice.families, {**left_out, **choice.left_out})
        chosen = chosen._replace(notes=(told.note(remedy),))
    if chosen.typed:
        columns = chosen.typed.columns
    else:
        values, names = as_points(chosen.data)
        columns = Columns(values.shape[1], names, tuple(range(values.shape[1])))
    read = functools.partial(_build, frames.read, columns, known.membership, asked.labels)
    return Stream(frames.dataset, read, frames.notes), chosen, known.membership


def _read_table(
    reading: ReadingPlan, weights: str | None, table: Table
) -> tuple[pd.DataFrame, Floats | None]:
    table.same_columns(reading.variables)
    frame = reading.frame(table).reset_index(drop=True)
    return frame, table.frequencies(weights) if weights else None


def _read_frame(left_out: list[str], raw: Sequence[Any]) -> tuple[pd.DataFrame, Floats | None]:
    frame = pd.DataFrame(raw[0]).drop(columns=left_out).reset_index(drop=True)
    return frame, read_weights(raw[1]) if raw[1:] else None


def _build(
    read: Read, columns: Columns, membership: Membership, labels: str | None, raw: Any
) -> Observations:
    frame, weights = read(raw)
    with naming_rows(raw.name_row if isinstance(raw, Table) else int):
        return Observations(
            columns.select(frame),
            weights,
            covariates=membership.covariates(frame, None, len(frame)),
            labels=None if labels is None else membership.label_numbers(frame[labels]),
            names=columns.names and columns.labels,
        )
