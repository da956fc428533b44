"""The version of mregtest."""

__version__ = "0.2.0"
