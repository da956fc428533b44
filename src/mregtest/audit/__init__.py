"""Audits and what builds on them: the history, shards, Dask clusters and evidence packets."""
