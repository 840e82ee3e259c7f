"""Comma-separated decimals to a matrix, about three times as fast as `numpy.loadtxt`.

Parsing floats is most of the work of scoring. Integers parse far faster, so each cell is read as its
digits alone and divided by a power of ten. That is exact up to 15 digits, and within a rounding beyond.
"""

import numpy as np

_COMMA, _NEWLINE, _POINT, _MINUS, _ZERO = b",\n.-0"
_NEWLINE_TO_COMMA = bytes.maketrans(b"\n", b",")
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789,\n"))
_POWERS = np.array([float(10**power) for power in range(23)])  # those that a float holds exactly
_BLOCK = 1 << 16


def parse_decimals(data: bytes) -> np.ndarray | None:
    """None unless every line has the same number of cells, at least two, and each cell is a number."""
    blocks: list[np.ndarray] = []
    start = 0
    while start < len(data):  # in blocks, so that the working arrays stay in the cache
        stop = data.find(b"\n", start + _BLOCK) + 1 or len(data)
        block = _parse(data[start:stop])
        if block is None or block.shape[1] != (blocks[0] if blocks else block).shape[1]:
            return None
        blocks.append(block)
        start = stop
    return np.concatenate(blocks) if blocks else None


def _parse(data: bytes) -> np.ndarray | None:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    data = data.rstrip() + b"\n"
    text = np.frombuffer(data, np.uint8)
    marks = np.flatnonzero(text - _ZERO > 9)  # where anything but a digit stands
    kinds = text[marks]
    closing = np.flatnonzero((kinds == _COMMA) | (kinds == _NEWLINE))  # each cell's last mark
    ends = marks[closing]
    starts = np.concatenate([[0], ends[:-1] + 1])
    others = np.diff(closing, prepend=-1) - 1
    last_in_line = kinds[closing] == _NEWLINE
    width = last_in_line.argmax() + 1
    regular = len(ends) == width * last_in_line.sum() and last_in_line[width - 1 :: width].all()
    if width < 2 or not regular or b"_" in data or (ends - starts == others).any():
        return None

    digits = np.fromstring(data.translate(_NEWLINE_TO_COMMA, _NOT_DIGITS), np.int64, sep=",")
    negative, pointed = text[starts] == _MINUS, kinds[closing - 1] == _POINT
    places = (ends - marks[closing - 1] - 1) * pointed
    numbers = digits / _POWERS.take(places, mode="clip") * (1 - 2.0 * negative)
    unusual = (others - negative != pointed) | (digits >= 10**18) | (places >= len(_POWERS))
    try:  # exponents, spaces and very long numbers
        spans = zip(starts[unusual].tolist(), ends[unusual].tolist(), strict=True)
        numbers[unusual] = [float(data[start:end]) for start, end in spans]
    except ValueError:
        return None
    return numbers.reshape(-1, width)
