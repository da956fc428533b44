"""Tells the project's own files from those of installed packages."""

from importlib.metadata import Distribution
from pathlib import Path


def is_project_file(real_path: str, root: Path) -> bool:
    """Return False outside the root, and for a package that was installed below it."""
    path, root = Path(real_path), root.resolve()
    if not path.is_relative_to(root):
        return False
    folders = [root / folder for folder in path.relative_to(root).parents]
    if any(folder.name in ("site-packages", "dist-packages") for folder in folders):
        return False
    # `pip install --target` can fill any folder, and leaves a list of the files there.
    return not any(
        folder / file == path
        for folder in folders
        for metadata in folder.glob("*.dist-info")
        for file in Distribution.at(metadata).files or ()
    )
