"""Open the data of `unmix.fit` as a stream, whose columns are chosen as they are in memory."""

from dataclasses import replace
from typing import Any

from unmix.data.elsewhere import is_files
from unmix.data.kinds import is_by_column
from unmix.data.membership import Membership
from unmix.data.typed import Chosen, decide
from unmix.streaming.numbers import Asked, Stream, open_rows
from unmix.streaming.passes import Block, Dataset

_FIRST_ROWS = 20_000


def open_table(
    data: Any, sample_weight: Any, asked: Asked, seed: int
) -> tuple[Stream, Chosen, Membership]:
    """Return the rows, what they are to be fitted as, and how any gate and labels were read.

    The first rows show whether there are categories. If so, one pass finds all their levels.
    """
    if is_files(data):
        from unmix.streaming.classes import open_typed_files  # only files and frames need pandas

        return open_typed_files(data, sample_weight, asked, seed)
    stream, family = open_rows(data, sample_weight), asked.family
    is_plain = asked.gate is None and asked.labels is None
    is_open = is_by_column(family) or (family is None and data.shape[1:] not in ((), (1,)))
    if (is_plain and not is_open) or (head := _first_rows(stream.dataset)) is None:
        return stream, Chosen(None, None), Membership()
    choice = is_plain and decide(head, family, None, asked.numbers_are_gaussian)
    if choice is None or (choice and choice.is_plain and not choice.left_out):
        return stream, Chosen(None, choice and choice.plain_family), Membership()
    from unmix.streaming.classes import open_typed_frames

    return open_typed_frames(stream.dataset, head, asked, seed)


def _first_rows(dataset: Dataset) -> Any:
    """Return the start of the first block that has rows, or None if none has."""
    for part in dataset.parts:
        alone = replace(dataset, parts=[part], passes=[])
        if (found := alone.reduce(_start_of, lambda first, _: first)) is not None:
            return found
    return None


def _start_of(block: Block) -> Any:
    table = block.raw[0]
    return getattr(table, "iloc", table)[:_FIRST_ROWS].copy()
