"""The drivers, which run scenarios in a worker: one each for functions, commands and pytest."""
