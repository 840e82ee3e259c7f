def names_in(folder):
    """Every entry, hidden ones too."""
    return sorted(path.name for path in folder.iterdir())


def contents_of(folder):
    """Every file below a folder with its bytes, and every folder with None."""
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}
