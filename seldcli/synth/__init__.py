"""Labelled scenes: dry sounds placed in rooms and picked up by an array."""
