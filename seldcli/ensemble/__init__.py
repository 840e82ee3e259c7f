"""Combining models' outputs, and fitting how. Nothing here needs torch."""
