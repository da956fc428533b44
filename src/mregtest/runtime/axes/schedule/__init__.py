"""The `schedule` axis: which thread runs first, and which task finishes first."""
