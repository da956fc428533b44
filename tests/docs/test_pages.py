"""What every page shows can be typed, and what it links to exists."""

import re
import shlex

import click
import pytest

import mregtest
import mregtest.hookspecs
import mregtest.testing
from mregtest.cli.main import _mregtest
from mregtest.project.config import _FIELDS, load_settings
from mregtest.project.report_formats import REPORT_FORMATS
from mregtest.project.settings import Settings
from support import REPOSITORY

FLAG = re.compile(r"`(--[a-z][a-z-]*)")


def commands(group=_mregtest, prefix=""):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


COMMANDS = dict(commands())


def flags_of(command):
    options = [option for option in command.params if isinstance(option, click.Option)]
    return {name for option in options for name in option.opts if name.startswith("--")}


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.prose, re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def section(page, title):
    return page.text.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def rows(text):
    """The cells of each table row that starts with code."""
    return [line[2:-1].split(" | ") for line in text.splitlines() if line.startswith("| `")]


def parse(line):
    words = shlex.split(line, comments=True)[1:]
    length = 1 if words[0] in COMMANDS else 2
    name = " ".join(words[:length])
    assert name in COMMANDS, line
    try:
        COMMANDS[name].make_context(name, words[length:])
    except click.UsageError as error:
        pytest.fail(f"{line}: {error.format_message()}")


def test_each_command_that_is_shown_parses(page):
    for language, body in page.listings:
        start = r"\$ " if language == "console" else ""
        for line in re.findall(rf"^{start}(mregtest .*)", body.replace("\\\n", " "), re.M):
            parse(line)
    # In a sentence, a command may go without its arguments.
    for line in re.findall(r"`mregtest ([a-z][^`]*)`", page.prose):
        words = line.partition(" -- ")[0].split()
        named = [it for name, it in COMMANDS.items() if f"{line} ".startswith(f"{name} ")]
        assert named or words == ["cassettes"], line
        assert all(word in flags_of(named[0]) for word in words if word.startswith("--")), line


def test_each_link_leads_somewhere(page, read):
    prose = re.sub(r"`[^`\n]*`", "", page.prose)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        file, _, anchor = link.partition("#")
        target = page.path.parent / file if file else page.path
        assert target.exists(), link
        assert not anchor or anchor in headings(read(target)), link


def test_the_readme_lists_every_page(read):
    listed = re.findall(r"\]\(docs/([\w-]+\.md)\)", section(read("README.md"), "Manual"))
    assert sorted(listed) == sorted(path.name for path in (REPOSITORY / "docs").glob("*.md"))


def test_the_cli_page_gives_each_command_with_exactly_its_flags(read):
    page, documented = read("docs/cli.md"), {}
    for usage, *_, options in rows(section(page, "Commands")):
        flags = {"--verbose", *FLAG.findall(options)}
        for group in re.findall(r"\[(\w+)\]\(#", options):
            for row in rows(section(page, f"{group.title()} options")):
                flags.update(FLAG.findall(row[0]))
        documented[re.match(r"`([a-z]+(?: [a-z]+)?)", usage)[1]] = flags
    assert documented == {name: flags_of(command) for name, command in COMMANDS.items()}


def test_the_cli_page_explains_each_flag(read):
    explained = {flag for row in rows(read("docs/cli.md").text) for flag in FLAG.findall(row[0])}
    assert explained == set().union(*map(flags_of, COMMANDS.values()))


def test_the_config_page_lists_each_key(read):
    cells = [row[0] for row in rows(section(read("docs/config.md"), "Keys"))]
    assert set(re.findall(r"`([\w-]+)`", " ".join(cells))) == {
        *_FIELDS,
        *REPORT_FORMATS,
        "commands",
    }


def test_the_examples_of_the_config_page_load(project, read):
    tables = [body for language, body in read("docs/config.md").listings if language == "toml"]
    settings = load_settings(project.write({"pyproject.toml": "\n".join(tables)}).root, {})
    assert settings.default_runs == 20
    assert settings.commands["site"].argv[-1] == "My site"


def test_the_limits_page_gives_the_real_defaults(read):
    table = rows(section(read("docs/limits.md"), "Limits on a mutant"))
    shown = {key.strip("`").replace("-", "_"): float(default) for key, default, _ in table}
    assert shown
    assert shown == {name: getattr(Settings, name) for name in shown}


@pytest.mark.parametrize("module", [mregtest, mregtest.hookspecs, mregtest.testing])
def test_the_api_page_has_each_public_name(read, module):
    text = section(read("docs/api.md"), f"`{module.__name__}`")
    assert [name for name in module.__all__ if not re.search(rf"`{name}[`(]", text)] == []
