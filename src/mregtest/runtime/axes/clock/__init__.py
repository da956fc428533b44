"""The `clock` axis: one virtual timeline, and every clock, wait and file time read from it."""
