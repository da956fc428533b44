"""Compares two traces, and says where they differ."""
