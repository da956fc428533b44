"""The `cassettes` commands: record, check and drift."""
