import os
import sys
from pathlib import Path
from typing import Any

import click

from mregtest.cli.options import deliver, plugin_option, prepare
from mregtest.cli.outputs import json_option, report_options
from mregtest.evidence.merging import merge
from mregtest.model.errors import UsageError


@click.command("merge")
@click.argument("files", nargs=-1, required=True, metavar="REPORT.json...")
@click.option("--fail-under", metavar="PCT", help="Fail below this score, instead of on any miss.")
@plugin_option
@json_option
@report_options
def command(files: tuple[str, ...], **options: Any) -> int:
    """Join the JSON reports of all the shards of one run."""
    settings, plugins = prepare(options)
    inputs = set(map(os.path.realpath, files))
    for name, file in settings.outputs.items():
        if os.path.realpath(file) in inputs:
            raise UsageError(f"--{name} would overwrite the shard {file}. Choose another file.")
    return deliver(merge(settings, [Path(file) for file in files], sys.argv[1:]), settings, plugins)
