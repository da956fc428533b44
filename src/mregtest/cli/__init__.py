"""Parses arguments, calls one function, renders."""
