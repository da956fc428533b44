"""Repairs a failing function: retrieve past fixes, prompt a model, pay for it, return a diff."""
