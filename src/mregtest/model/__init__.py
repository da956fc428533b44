"""Data, and the pure rules over it. Nothing here reads a file or starts a process."""
