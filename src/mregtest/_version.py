"""The version of mregtest."""

__version__ = "0.3.0"
