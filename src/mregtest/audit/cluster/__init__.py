"""Judges mutants on a Dask cluster, where each task runs one small shard of them.

On the client, `client` merges the results, `dispatcher` hands out the shards of `shard_queue`, and
`connection` talks to Dask. On a worker, `dask_tasks` passes each shard to `shard_runner`.
"""
