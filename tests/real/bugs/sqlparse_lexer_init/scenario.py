"""Threads are the first to split SQL scripts, so each may set up the shared lexer."""

from concurrent.futures import ThreadPoolExecutor

import sqlparse


def scenario():
    scripts = [f"delete from {table}; vacuum;" for table in ("logs", "jobs", "runs")]
    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(sqlparse.split, scripts))
