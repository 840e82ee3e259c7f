"""Sound event localization and detection: which sound, when, and from where."""

__version__ = "0.1.0"
