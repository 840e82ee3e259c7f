"""The array that `--array` names."""

from pathlib import Path

from seldcli.errors import InputError, SeldError
from seldcli.io.labels.table import read_table
from seldcli.microphones import Microphones


def load_array(source: str | Path) -> Microphones:
    """From a CSV file with the header x,y,z and a row of metres for each channel."""
    path = Path(source)
    try:
        return Microphones.at(read_table(path).numbers, name=path.name)
    except InputError:
        raise
    except SeldError as error:
        raise InputError(path, str(error)) from None
