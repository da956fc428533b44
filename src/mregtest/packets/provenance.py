"""Records what an audit was run on, how to run it again, and what it does not establish."""

import hashlib
import os
import platform
import shlex
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from importlib.metadata import distributions, entry_points
from pathlib import Path
from typing import Any, TypedDict

from mregtest.interpreter.plugin_imports import is_file_plugin
from mregtest.judge.config import MutationConfig
from mregtest.mutate.report import scenario_files
from mregtest.packets.archive import PACKET_FORMAT
from mregtest.project.files import shown_path
from mregtest.project.listing import project_files
from mregtest.reports.schema import Report

# The options that `verify --rerun` takes from a packet. None of them writes or connects.
RERUN_OPTIONS = (
    *("runs", "seed", "world_seed", "world", "pin", "live", "ignore", "plugins", "oracle"),
    *("isolation", "timeout", "strict", "reference", "step_limit", "time_limit", "memory_limit"),
)


class Recipe(TypedDict):
    """The arguments of an audit, in the form in which `verify --rerun` repeats it."""

    folder: str  # Where the command was run, from the project root.
    paths: list[str]
    targets: list[str]
    argv: list[str]
    output: list[str]
    options: dict[str, Any]


class Provenance(TypedDict):
    """The content of a packet's provenance.json."""

    format: int
    time: str
    commit: str | None
    dirty: bool | None
    command: str
    reproduce: list[str]
    recipe: Recipe
    seeds: dict[str, Any]
    platform: str
    machine: str
    timezone: str
    python: str
    mregtest: str
    packages: dict[str, str]
    plugins: dict[str, str]
    sha256: dict[str, dict[str, str]]  # Of "sources", "scenarios", "cassettes" and "records".
    not_established: list[str]


def recipe_of(options: Mapping[str, Any], root: Path, cwd: Path) -> Recipe:
    """Return the recipe for the options as they were typed.

    Paths in the project are made relative, so that they work in any checkout.
    """

    def portable(words: Iterable[str]) -> list[str]:
        return [
            Path(os.path.relpath(word, cwd)).as_posix() if Path(word).is_relative_to(root) else word
            for word in words
        ]

    given = {name: options[name] for name in RERUN_OPTIONS if options.get(name)}
    if "plugins" in given:
        given["plugins"] = portable(given["plugins"])
    return {
        "folder": shown_path(cwd, root),
        "paths": portable(options["paths"]),
        "targets": portable(options["targets"]),
        "argv": list(options["argv"]),
        "output": portable(options["output"]),
        "options": given,
    }


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def provenance_of(report: Report, config: MutationConfig, recipe: Recipe) -> Provenance:
    """Return the provenance of an audit that has just run on this machine."""
    audit = report["audit"]
    seed = audit["fresh_world_seed"]
    typed = report["argv"]
    # What follows "--" belongs to the user's command, so the seed must go before it.
    cut = typed.index("--") if "--" in typed else len(typed)
    again = [*typed[:cut], "--fresh-world-seed", str(seed), *typed[cut:]]
    return {
        "format": PACKET_FORMAT,
        "time": audit["time"],
        "commit": audit["commit"],
        "dirty": audit["dirty"],
        "command": shlex.join(["mregtest", *typed]),
        "reproduce": [
            *([f"git checkout {audit['commit']}"] if audit["commit"] else []),
            *([shlex.join(["cd", recipe["folder"]])] if recipe["folder"] != "." else []),
            shlex.join(["mregtest", *again]),
        ],
        "recipe": recipe,
        "seeds": {
            "world": report["settings"]["world_seed"],
            "fresh_world": seed,
            "scenarios": sorted({scenario["seed"] for scenario in report["scenarios"]}),
        },
        "platform": platform.platform(),
        "machine": platform.machine(),
        "timezone": time.strftime("%Z %z"),
        "python": f"{platform.python_implementation()} {platform.python_version()}",
        "mregtest": report["version"],
        "packages": _installed_versions(),
        "plugins": _plugins(config),
        "sha256": _digests(report, config),
        "not_established": limits_of(report),
    }


def _installed_versions() -> dict[str, str]:
    named = (distribution for distribution in distributions() if distribution.name)
    return dict(sorted((distribution.name, distribution.version) for distribution in named))


def _plugins(config: MutationConfig) -> dict[str, str]:
    """Return the version of each plugin, or the digest of its file if it has no version."""
    versions = {
        entry.value: entry.dist.version for entry in entry_points(group="mregtest") if entry.dist
    }
    found = {}
    for name, plugin in config.plugins.loaded.items():
        file = name if is_file_plugin(name) else getattr(plugin, "__file__", None)
        digest = f"sha256:{sha256_of(Path(file))}" if file else "unknown"
        found[shown_path(name, config.settings.root)] = versions.get(name, digest)
    return found


def _digests(report: Report, config: MutationConfig) -> dict[str, dict[str, str]]:
    """Return the SHA-256 of each file that the audit rests on, by its group and its path."""
    root, replays = config.settings.root, config.settings.replays_folder
    at_start = config.workspace.copy.at_start
    sources = {root / shown for shown in config.audited.values()}
    helpers = {file for file in project_files(root) if file.suffix == ".py"}
    cassettes = {*(replays / "cassettes").rglob("*"), replays / "cassettes.lock"}
    groups = {
        "sources": sources,
        "scenarios": (scenario_files(root, report) | helpers) - sources,
        "cassettes": cassettes,
        "records": set(replays.glob("*")) - cassettes,
    }
    return {
        group: {
            shown_path(file, root): sha256_of(at_start(file))
            for file in sorted(files)
            if at_start(file).is_file()
        }
        for group, files in groups.items()
    }


def limits_of(report: Report) -> list[str]:
    """Return a sentence for each thing that this audit does not establish."""
    settings, mutants = report["settings"], report["mutants"]
    limits = [
        "Nothing is established about worlds, inputs or regressions other than those listed.",
        *_scenario_limits(report),
    ]
    if settings["live"]:
        limits.append(f"Live axes were left to the machine: {', '.join(settings['live'])}.")
    if settings["oracle"] != "trace":
        limits.append("Mutants were judged by the outcomes of tests, not by their traces.")
    if settings["since"]:
        limits.append(f"Only code that changed since {settings['since']} was mutated.")
    if shard := report.get("shard"):
        limits.append(f"Only shard {shard['index']}/{shard['count']} of the mutants was judged.")
    if report["audit"]["dirty"]:
        limits.append("The checkout had uncommitted changes: the digests name the code.")
    for mutant in mutants:
        where = f"{mutant['id']} at {mutant['path']}:{mutant['line']}"
        if mutant["verdict"] == "ignored":
            state = "was missed, and is" if "accepted" in mutant else "is ignored:"
            limits.append(f"Mutant {where} {state} {mutant['reason']}")
        elif mutant["verdict"] == "timeout":
            limits.append(f"Mutant {where} was caught by a limit, which leaves no trace.")
    if unrun := [mutant["id"] for mutant in mutants if mutant["verdict"] is None]:
        limits.append(f"These mutants were not run: {', '.join(unrun)}.")
    return limits


def _scenario_limits(report: Report) -> list[str]:
    """Return a sentence for each limit of some scenarios, which names those scenarios."""
    names = defaultdict(list)
    for scenario in report["scenarios"]:
        verdict = scenario["verdict"] or "not replayed"
        for what, values in (
            ("Pinned axes were not varied", scenario["pin"]),
            ("These axes could not be varied", scenario["missing_axes"]),
            ("These axes were used where no world varied them", scenario.get("unvaried", [])),
            ("Ignored fields were not compared", scenario["ignore"]),
            ("The live service was not asked, but a cassette", [scenario["cassette"]]),
            ("No stable trace was shown", [] if verdict == "stable" else [verdict]),
        ):
            if shown := ", ".join(filter(None, values)):
                names[f"{what} ({shown})"].append(scenario["name"])
    total = len(report["scenarios"])
    return [
        f"{what}, for {'every scenario' if len(found) == total > 1 else ', '.join(found)}."
        for what, found in names.items()
    ]
