"""Safe access to the running Python: its real functions, its private names, and patching."""
