import subprocess
import sys


def test_importing_loads_no_heavy_library():
    heavy = {"numpy", "pandas", "pydantic", "decimal", "pickle", "libcst", "rich", "click"}
    code = f"import sys, mregtest.trace.encoding; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
