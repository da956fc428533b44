"""Runs the judge's code on a Dask cluster, where each task is one run of some tests.

On the client, `client` is the runner, `remote_runners` hands out its orders, and `connection`
talks to Dask. On a worker, `dask_tasks` passes each order to a `runner_process`.
"""
