"""One driver for each kind of scenario."""
