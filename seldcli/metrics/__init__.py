"""Scores: the official ones of each DCASE year, and corrected ones."""
