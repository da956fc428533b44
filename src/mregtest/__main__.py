"""Runs the command line for `python -m mregtest`."""

from mregtest.cli.main import main

if __name__ == "__main__":
    main()
