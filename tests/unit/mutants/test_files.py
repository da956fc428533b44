"""Which files are read, and what stands for each in mutant ids."""

from pathlib import Path

from mregtest.mutants.discovery.source_files import read_files


def test_a_file_is_identified_from_the_root_or_else_from_its_top_package(project, tmp_path):
    project.write({"src/shop/a.py": "", "../site/lib/__init__.py": "", "../site/lib/b.py": ""})
    paths = [Path("src/shop/a.py"), tmp_path / "site/lib/b.py", project.root / "src/shop/a.py"]
    files = read_files(paths, project.root, [])
    assert sorted(file.identity for file in files) == ["lib/b.py", "src/shop/a.py"]


def test_a_file_that_cannot_be_read_is_left_out_with_a_warning(project):
    warnings = []
    assert read_files([Path("gone.py")], project.root, warnings) == []
    assert warnings == ["gone.py is left out: it cannot be read (No such file or directory)."]
