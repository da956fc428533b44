"""Plain frozen data and pure functions over it. No I/O."""
