"""Tells the user of a Django project how to make its tests run under pytest."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

from mregtest.project.files import read_text

_VARIABLE = "DJANGO_SETTINGS_MODULE"
_SETTINGS = re.compile(rf"""{_VARIABLE}['"]\]?\s*[,=]\s*['"]([\w.]+)['"]""")
_PYTEST_FILES = ("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")


def steps_to_pytest(root: Path) -> str | None:
    """Return the two steps, or None unless the project has a `manage.py` and lacks one of them."""
    scripts = [*root.glob("manage.py"), *sorted(root.glob("*/manage.py"))]
    if not scripts or "django" not in (script := read_text(scripts[0])):
        return None
    configs = (read_text(root / name) for name in _PYTEST_FILES if (root / name).is_file())
    is_named = _VARIABLE in os.environ or any(_VARIABLE in text for text in configs)
    if is_named and find_spec("pytest_django"):
        return None
    found = _SETTINGS.search(script)
    lines = [
        "[pytest]",
        f"{_VARIABLE} = {found[1] if found else 'YOUR_PROJECT.settings'}",
        "python_files = test*.py",
        *([f"pythonpath = {scripts[0].parent.name}"] if scripts[0].parent != root else []),
    ]
    return (
        "mregtest runs tests with pytest, which needs two steps in a Django project:\n"
        "1. Run `pip install pytest-django` in the project's environment.\n"
        "2. Put these lines in pytest.ini, or add them to the pytest settings that you have:\n"
    ) + "\n".join(f"    {line}" for line in lines)
