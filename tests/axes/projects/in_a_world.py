"""Enters a world, calls the functions of one module, and writes down what each gave."""

import importlib
import json
import sys
import traceback

from mregtest.worlds.installed_world import install
from mregtest.worlds.world import World

world, role, lineage, module_name, names = json.loads(sys.argv[1])
installed = install(World(**world), role=role, lineage=lineage)
module = importlib.import_module(module_name)
installed.loaded()
results = {}
for name in names or [name for name in vars(module) if not name.startswith("_")]:
    function = getattr(module, name)
    if getattr(function, "__module__", None) == module_name:
        installed.begin(name)
        try:
            results[name] = {"value": function(installed), "touched": sorted(installed.touched)}
        except Exception:
            results[name] = {"error": traceback.format_exc()}
with open("results.json", "w", encoding="utf-8") as file:
    json.dump(results, file)
