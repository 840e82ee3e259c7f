def names_in(folder):
    """Every entry, hidden ones too."""
    return sorted(path.name for path in folder.iterdir())
