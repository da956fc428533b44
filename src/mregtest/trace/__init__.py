"""Traces: how values are encoded, recorded, redacted and compared."""
