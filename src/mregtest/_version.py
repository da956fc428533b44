"""The version of mregtest."""

__version__ = "0.1.0"
