"""What a FILE argument stands for, where its suffix does not tell."""

from pathlib import Path

from seldcli.io.audio.arrayfile import is_array_file
from seldcli.products import find_product, nearest_product
from seldcli.spec.labels import LABEL_SUFFIXES

_LARGEST_ARRAY_FILE = 64 << 10  # bytes; a larger table is labels, and need not be read twice


def names_array(path: Path) -> bool:
    """Whether it is a table of positions, or a product's name; or near one, which `load_array` then says."""
    if not path.exists():
        return bool(find_product(str(path)) or (not path.suffix and nearest_product(str(path))))
    is_small_table = path.suffix.lower() in LABEL_SUFFIXES and path.stat().st_size <= _LARGEST_ARRAY_FILE
    return is_small_table and is_array_file(path)
