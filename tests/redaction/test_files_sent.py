"""Which files a Dask worker gets."""

import pytest

from mregtest._errors import UsageError
from mregtest.cluster.project_archive import files_to_send
from mregtest.packets.keys import generate_keys
from mregtest.project.config import load_settings

FILES = dict.fromkeys(["lib.py", ".env", "build/fast.so", "build/sub/table.bin", "notes.txt"], "")


def sent(project, ship="[]"):
    project.write({"pyproject.toml": f"[tool.mregtest]\nship = {ship}"})
    settings = load_settings(project.root, {})
    return {path.relative_to(settings.root).as_posix() for path in files_to_send([], settings)}


def test_git_decides_and_ship_adds_all_but_a_signing_key(project):
    project.write({**FILES, ".gitignore": ".env\nbuild/\nnotes.txt\n"})
    generate_keys(str(project.root / "team"))
    project.commit()
    listed = {".gitignore", "lib.py", "pyproject.toml", "team.pub"}

    assert sent(project) == listed
    assert sent(project, '["build", "*.key"]') == {*listed, "build/fast.so", "build/sub/table.bin"}


def test_without_git_dotenv_stays(project):
    assert sent(project.write(FILES)) == {*FILES, "pyproject.toml"} - {".env"}


@pytest.mark.parametrize(
    ("ship", "words"), [('"dist"', "matches no file"), ('"../other"', "inside the project")]
)
def test_a_wrong_pattern_is_refused(project, ship, words):
    with pytest.raises(UsageError, match=words):
        sent(project, ship)
