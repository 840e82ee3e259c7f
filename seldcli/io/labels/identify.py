"""Which dialect a table has. Where two fit, the user must say."""

import re
from dataclasses import replace

import numpy as np

from seldcli.errors import InputError
from seldcli.io.labels.dialects import DIALECTS, UNREAD, Dialect, DialectInDoubt, letters
from seldcli.io.labels.headers import dialect_of_header, header_error
from seldcli.io.labels.table import Table

_VECTOR_YEARS = ("2020", "2021", "2022")  # whose predictions are x, y, z in six columns
_NOT_TABLES = ("audacity", "jsonl")

# Angles soon leave these bounds, and the parts of a vector do not.
_LONGEST_VECTOR = 2  # networks' vectors are about 1 long
_LONGEST_EXPECTED_VECTOR = 10  # where the edition calls for vectors
_LONGEST_SIGNED_VECTOR = 20  # where the last column cannot be a distance, being often negative
_OFTEN = 0.1  # a share of rows that is no slip
_ROOM_SIZE = 5  # metres from the array to a wall; L3DAS gives positions in an office

# Sources in a room are some metres away, or some hundred centimetres, which datasets give in whole numbers.
# A median distance under the first value is in metres, and one from the second on is in centimetres.
_UNIT_BOUNDS_WHOLE = (10, 30)
_UNIT_BOUNDS_FRACTIONAL = (30, 100)

_OTHER_DISTANCE_UNIT = re.compile("dist(ance)?(ft|feet|mm|km|in|inches|yd|yards)")


def identify(table: Table, given: str | None = None, expected: str | None = None) -> Dialect:
    """The table's dialect: from its header, else the one `given` by the user, else from its values.

    `expected`, such as what an edition's scorer reads, decides only where the values leave a doubt.
    """
    if table.header is None:
        return _from_values(table, given, expected)
    dialect = dialect_of_header(table.header)
    if dialect is not None:
        return _completed(table, dialect, given, expected)
    # The user's word may stand for unknown headings, unless one of them hints at another order or unit.
    has_hints = any(re.match("az|el|start|onset|begin|time|dist", letters(each)) for each in table.header)
    if not given or has_hints or not len(table):
        raise header_error(table)
    return _from_values(table, given, expected)


def with_column(dialect: Dialect, old: str, new: str) -> Dialect:
    """With another meaning for a column, if it has that column."""
    return replace(dialect, columns=tuple(new if column == old else column for column in dialect.columns))


def _completed(table: Table, dialect: Dialect, given: str | None, expected: str | None) -> Dialect:
    """Settle what a header leaves open."""
    for heading in table.header or ():
        if _OTHER_DISTANCE_UNIT.fullmatch(letters(heading)):
            advice = "use distance_m or distance_cm"
            raise InputError(table.path, f"{heading!r} has an unknown unit", table.header_line, advice)
    columns = dialect.columns
    if dialect.timed and "track" in columns and table.is_text(columns.index("track")):
        dialect = with_column(dialect, "track", UNREAD)  # such as a `source` that says who listened
    if given == "l3das" and "file" in columns:  # which names each event's dry sound there
        dialect = replace(with_column(dialect, "file", UNREAD), name="l3das")
    if "distance" in columns:
        unit = _unit(table, columns.index("distance"), given, expected)
        if dialect.timed and unit == "distance_cm" and not given:  # only datasets' frames are usually in cm
            advice = "name the column distance_m or distance_cm"
            raise InputError(table.path, "its distances need a unit", table.header_line, advice)
        return with_column(dialect, "distance", unit)
    if columns == DIALECTS["2019"].columns:
        return replace(dialect, frame_rate=_four_columns(table, given, expected).frame_rate)
    return dialect


def _from_values(table: Table, given: str | None, expected: str | None) -> Dialect:
    rows, width = table.numbers.shape
    if not rows:
        return DIALECTS[given or "seld"]
    if table.cells and width <= 3 <= len(table.first_row) and (width < 3 or np.isnan(table.numbers[0, 2])):
        return DIALECTS["audacity"]
    if given and given not in _NOT_TABLES and len(DIALECTS[given].columns) == width:
        return DIALECTS[given]
    if width == 5 and table.is_text(2) and not table.is_text(3):
        return replace(DIALECTS["events"], header=None)
    if width in (5, 6) and table.is_text(0):
        return replace(DIALECTS["2019-ref"], columns=DIALECTS["2019-ref"].columns[:width], header=None)
    if width == 4:
        return _four_columns(table, given, expected)
    if width in (5, 6) and not given and _may_be_whole_seconds(table, expected):
        raise _doubt(table, "frame, class, track (polar) or start, end, class in whole seconds (events)")
    if width == 5:
        return _five_columns(table)
    if width == 6:
        return _six_columns(table, given or expected)
    if width == 7:
        return with_column(DIALECTS["2023"], "distance_m", _unit(table, 6, given, "2024"))
    raise table.error(0, f"has {width} columns, where labels have 4 to 7")


def _four_columns(table: Table, given: str | None, expected: str | None) -> Dialect:
    """Frame, class, azimuth and elevation do not say how long a frame is."""
    if (given or expected) == "2019" or given == "2019-ref":
        return DIALECTS["2019"]
    if not given:
        raise _doubt(table, "frames of 20 ms (2019) or of 100 ms (polar)")
    return replace(DIALECTS["polar"], columns=DIALECTS["2019"].columns)


def _may_be_whole_seconds(table: Table, expected: str | None) -> bool:
    """Whether the first two columns fit as start and end, and as frame and class give only stray rows."""
    first, second = table.numbers[:, :2].T
    if not (second > first).all() or not _is_whole(table.numbers[:, :3]) or first.min() < 0:
        return False
    if expected and not _is_whole(table.numbers[:, 3:5]):  # a system's output, not a typed list
        return False
    if np.ptp(first) == 0:  # a clip may hold just the last frame of a sound
        return False
    cells = set(zip(first.tolist(), second.tolist(), strict=True))
    lasting = [{(frame - 1, label), (frame + 1, label)} & cells for frame, label in cells]
    return sum(map(bool, lasting)) < len(cells) / 2


def _five_columns(table: Table) -> Dialect:
    """Frame, class, track, azimuth and elevation, unless the last three are written like a position."""
    last_three = table.numbers[:, 2:]
    track, angles = last_three[:, 0], last_three[:, 1:]
    if not np.abs(angles).max() <= _ROOM_SIZE or not angles.any():
        return DIALECTS["polar"]
    if len(table.first_row) > 5 and np.abs(angles).max() <= _LONGEST_VECTOR:
        advice = "fill in z, or if these are azimuth and elevation, delete the empty column"
        raise table.error(0, "has an empty sixth column after what may be x and y", advice)
    is_position = np.abs(track).max() <= _ROOM_SIZE and last_three.any(axis=1).all()
    # A track is a bare whole number from 0. Small angles alone prove nothing: a talker may stand ahead.
    has_point = ["." in cell or "," in cell for cell in table.first_row]
    is_odd_track = (has_point[2] and not has_point[0]) or track.min() < 0 or not _is_whole(track)
    if is_position and is_odd_track:
        raise _doubt(table, "track, azimuth, elevation (polar) or x, y, z (l3das)")
    return DIALECTS["polar"]


def _six_columns(table: Table, hint: str | None) -> Dialect:
    """The last three are x, y, z; or azimuth, elevation, distance; or azimuth, centimetres and a flag."""
    values = np.nan_to_num(table.numbers[:, 3:])
    angles, fifth, sixth = values[:, :2], values[:, 1], values[:, 2]
    largest = np.abs(values).max()
    expects_vectors = hint in _VECTOR_YEARS
    expects_distances = hint == "2024"
    if largest <= (_LONGEST_EXPECTED_VECTOR if expects_vectors else _LONGEST_VECTOR):
        # So small a value is an angle only for a source dead ahead, at a distance.
        may_be_ahead = (sixth > 0).all() and _is_whole(angles)
        fits_unit_vectors = largest <= 1
        if not may_be_ahead or expects_vectors or (fits_unit_vectors and not expects_distances):
            return DIALECTS["2022"]
    elif (sixth < 0).mean() > _OFTEN and np.abs(angles).max() <= _LONGEST_SIGNED_VECTOR:
        if not expects_distances:
            return DIALECTS["2022"]
    elif np.isin(sixth, (0, 1)).all() and (fifth > 0).all():
        is_no_elevation = fifth.max() > 90
        has_both_flags = np.ptp(sixth) > 0
        if hint == "2025" or is_no_elevation or has_both_flags:
            return replace(DIALECTS["2025"], header=None)
        if hint in (None, "seld"):
            raise _doubt(table, "elevation and metres (polar-m) or centimetres and on-screen flags (2025)")
    return DIALECTS["polar-cm" if _unit(table, 5, None, hint) == "distance_cm" else "polar-m"]


def _unit(table: Table, column: int, given: str | None, expected: str | None) -> str:
    """`distance_m` or `distance_cm`, for a column of distances."""
    if given in ("polar-cm", "polar-m"):
        return DIALECTS[given].columns[-1]
    values = table.numbers[:, column]
    values = values[values > 0]
    if not len(values):
        return "distance_m"
    median = np.partition(values, len(values) // 2)[len(values) // 2]
    metres_below, centimetres_from = _UNIT_BOUNDS_WHOLE if _is_whole(values) else _UNIT_BOUNDS_FRACTIONAL
    if median < metres_below:
        return "distance_m"
    if median >= centimetres_from:
        return "distance_cm"
    hint = given or expected
    if hint and (unit := DIALECTS[hint].distance):
        return unit
    raise _doubt(table, "distances in metres (polar-m) or in centimetres (polar-cm)")


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == values.round()).all())


def _doubt(table: Table, readings: str) -> DialectInDoubt:
    return DialectInDoubt(table.path, readings, int(table.lines[0]) if len(table) else None)
