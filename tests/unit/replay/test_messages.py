import ast
import re

import click

from mregtest.cli.main import _mregtest
from support import REPOSITORY


def commands_in_messages():
    for file in sorted((REPOSITORY / "src").rglob("*.py")):
        source = file.read_bytes()
        if b"`mregtest" not in source:
            continue
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield from re.findall(r"`mregtest ([a-z][^`]*)`", node.value)


def test_every_command_and_option_that_a_message_names_exists():
    lines = set(commands_in_messages())
    assert "mutate --list" in lines
    for line in lines:
        command, words = _mregtest, line.split()
        while isinstance(command, click.Group) and words:
            command = command.get_command(click.Context(command), words.pop(0))
        assert command is not None, line
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if re.match(r"--\w", word)} <= flags, line
