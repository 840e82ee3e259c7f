"""The defaults of prediction."""

from seldcli.spec.labels import EventOptions

# Chosen on validation data: see "Whole events" in docs/predict.md. A stream's rows wait for up to their sum.
WHOLE_EVENTS = EventOptions(gap=0.5, min_seconds=0.2)
