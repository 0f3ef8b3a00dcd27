"""What JSON text holds, found in one pass before it is decoded.

Decoding holds the GIL, can take thirty times the memory of the text, and keeps only the last of a repeated key.
"""

import re
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Ints
from estimators.errors import InvalidData, InvalidRequest, LimitExceeded
from estimators.runtime.compiled import OutInts, kernel
from service.data.cells.text_arrays import Bytes
from service.data.limits import check_shape, reserve_peak
from service.data.readers.raw import Content
from service.settings import Settings

# What Python takes for a value, and on top of that for a text and for a list or an object.
_VALUE_BYTES, _TEXT_BYTES, _CONTAINER_BYTES = 48, 56, 128
# Less is decoded at once, and a list in it may be something other than a column.
_LARGE = 2**20
_KEY = re.compile(rb'"((?:[^"\\]|\\.){0,80})')


@dataclass(frozen=True, slots=True)
class _Survey:
    depth: int
    values: int
    texts: int
    containers: int
    keys: int
    longest_list: int
    # The most lists or objects that one object holds: the columns, if it is a table.
    widest_object: int


def check_json(text: Content, settings: Settings, *, request: bool) -> None:
    """A request is decoded whole. A file is decoded a piece at a time, and its outermost keys are columns."""
    most = min(settings.max_json_nesting, len(text))
    hashes, places = np.empty((2, len(text) // 4 + 1), np.int64)
    levels = np.zeros((3, most + 1), np.int64)
    survey = _Survey(*_survey(np.frombuffer(text, np.uint8), hashes, places, *levels))
    if survey.depth > most:
        raise LimitExceeded(f"The JSON nests past the limit of {most} levels (max_json_nesting). Send flatter JSON.")
    if len(text) > _LARGE:
        check_shape(survey.longest_list, 0, settings)
        check_shape(0, survey.widest_object, settings)
        cells = _VALUE_BYTES * survey.values + _TEXT_BYTES * survey.texts if request else 0
        reserve_peak(cells + _CONTAINER_BYTES * survey.containers)
    _refuse_repeated_key(text, hashes[: survey.keys], places, request)


def _refuse_repeated_key(text: Content, hashes: Ints, places: Ints, request: bool) -> None:
    ordered = np.sort(hashes)
    for repeated in ordered[1:][ordered[1:] == ordered[:-1]][:1]:
        first, second = places[np.flatnonzero(hashes == repeated)[:2]].tolist()
        one, other = (_key_at(text, abs(place)) for place in (first, second))
        if one == other:
            message = f"The key '{one}' stands twice in one JSON object (byte {abs(second)}). Remove or rename one."
            raise InvalidRequest(message, field=one) if request and second < 0 else InvalidData(message)


def _key_at(text: Content, place: int) -> str:
    found = _KEY.match(text, place)
    return found[1].decode(errors="replace") if found else ""


@kernel
def _survey(
    text: Bytes, hashes: OutInts, places: OutInts, starts: OutInts, commas: OutInts, nested: OutInts
) -> tuple[int, int, int, int, int, int, int]:
    """Each key gets a hash of its text and its object's start, and a place, which is negative in the outermost object.

    The last three arrays have an entry for each level allowed. The pass ends at a deeper one.
    """
    quote, comma, colon, bracket, backslash, opening, closing = 34, 44, 58, 91, 92, 123, 125
    depth = deepest = values = texts = containers = keys = longest = widest = begun = ended = 0
    quoted = escaped = False
    for start in range(0, len(text), 512):
        block = text[start : start + 512]
        # This loop is vectorised, and is all that a stretch of numbers needs.
        marks = separators = np.int32(0)
        for index in range(len(block)):
            byte = block[index]
            marks = np.int32(marks + ((byte == quote) | (byte == colon) | ((byte >= bracket) & (byte & 31 >= 27))))
            separators = np.int32(separators + (byte == comma))
        if marks == 0:
            escaped = False
            if not quoted:
                commas[depth] += separators
            continue
        for index in range(len(block)):
            byte = block[index]
            if quoted:
                quoted = escaped or byte != quote
                escaped = byte == backslash and not escaped
                ended = start + index
            elif byte == quote:
                quoted, begun = True, start + index
                texts += 1
            elif byte == comma:
                commas[depth] += 1
            elif byte == colon and begun < ended and keys < len(hashes):
                mixed = starts[depth] * 6364136223846793005
                for place in range(begun, ended):
                    mixed = (mixed ^ text[place]) * 1099511628211
                hashes[keys], places[keys] = mixed, -begun if depth == 1 else begun
                keys, ended = keys + (depth > 0), 0
            # Square brackets differ from braces in this one bit.
            elif byte | 32 == opening:
                nested[depth] += 1
                depth, containers = depth + 1, containers + 1
                deepest = max(deepest, depth)
                if depth == len(starts):
                    return deepest, 0, 0, 0, 0, 0, 0
                starts[depth], commas[depth], nested[depth] = start + index, 0, 0
            elif byte | 32 == closing and depth > 0:
                values += commas[depth] + 1
                if byte == closing:
                    widest = max(widest, nested[depth])
                else:
                    longest = max(longest, commas[depth] + 1)
                depth -= 1
    # Text that is cut short is decoded up to the cut.
    for level in range(1, depth + 1):
        values += commas[level]
    return deepest, values, texts, containers, keys, longest, widest
