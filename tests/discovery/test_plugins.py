import re
import subprocess
import sys

import pytest

from mregtest._errors import UsageError
from mregtest.mutants.discovery import discover
from mregtest.project.plugins import Plugins
from mregtest.testing import check_examples
from support import REPOSITORY, Project

PAGE = (REPOSITORY / "docs/plugins.md").read_text(encoding="utf-8")
ROUNDING, HOST_NAME, CURRENCY, _, HOOKS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_the_documented_plugins_work_as_printed(project):
    project.write(
        {
            "tools/rounding.py": ROUNDING,
            "tools/host.py": HOST_NAME,
            "tools/currency.py": CURRENCY,
            "tools/hooks.py": HOOKS,
            "shop/__init__.py": "def total():\n    return round(0.1 + 0.2, 2)\n",
            "check.py": "import shop\ndef run():\n    return shop.total()\n",
        }
    )
    check_examples(project.root / "tools/rounding.py")
    check_examples(project.root / "tools/host.py")
    check_examples(project.root / "tools/currency.py")
    plugins = ["--plugin", "tools/rounding.py", "--plugin", "tools/hooks.py"]
    arguments = ["shop", "--scenario", "check.py:run", "--runs", 2, *plugins]
    result = project.run("mutate", *arguments, expect=0)
    assert [(m["operator"], m["verdict"]) for m in result.mutants] == [("drop-rounding", "flagged")]
    assert "0 survived" in result.output


def test_the_command_checks_the_examples_of_a_plugin(project):
    project.write({"rounding.py": ROUNDING})
    check = ("operators", "--check", "--plugin", "rounding.py")
    assert "1 operator give what they promise" in project.run(*check, expect=0).output
    project.edit("rounding.py", "args[0].value", "args[1].value")
    assert "drop-rounding" in project.run(*check, expect=1).output
    assert "--plugin FILE" in project.run("operators", "--check", expect=2).output


@pytest.mark.parametrize(
    ("options", "body", "complaint"),
    [
        ("'mine'", "raise KeyError('k')", "'mine' of plugin .*bad.py failed at m.py:1: KeyError"),
        ("'mine'", "yield '1 +'", "bad.py yielded invalid code at m.py:1"),
        pytest.param(
            "'mine'", "yield 7", "bad.py yielded invalid code", marks=pytest.mark.thorough
        ),
        ("'mine'", "yield 'await x'", "bad.py yielded invalid code"),
        ("'drop-sort'", "yield node", "bad.py adds the operator 'drop-sort', a name that mregtest"),
        ("'mine', axes=['clok']", "yield node", "bad.py names the unknown axis .* 'clock'"),
    ],
)
def test_a_faulty_plugin_is_named(project, options, body, complaint):
    plugin = f"""
        import libcst, mregtest
        @mregtest.operator({options}, matches=libcst.Call)
        def mine(node, site): {body}
        """
    root = project.write({"bad.py": plugin, "m.py": "y = f(x)"}).root
    with pytest.raises(UsageError, match=complaint):
        discover(
            [root / "m.py"], root=root, operators=[], plugins=Plugins(root, ["bad.py"]), jobs=1
        )


def test_an_error_shows_the_plugins_own_line_and_with_v_its_traceback(project):
    plugin = """\
        import libcst, mregtest
        def method_of(call):
            return call.func.attr
        @mregtest.operator("mine", matches=libcst.Call)
        def mine(node, site):
            yield method_of(node)
        """
    project.write({"bad.py": plugin, "m.py": "f()\n"})
    arguments = ("mutate", "--list", "m.py", "--plugin", "bad.py")
    plain = project.run(*arguments, expect=2).output
    assert "(bad.py:3: `return call.func.attr`)" in plain and "Traceback" not in plain
    assert 'bad.py", line 6, in mine' in project.run(*arguments, "-v", expect=2).output


BILLING = {
    "shop/__init__.py": """
        import time
        from decimal import ROUND_HALF_UP, Decimal

        class Invoice:
            def __init__(self, amount):
                self.total = Decimal(amount).quantize(Decimal("0.01"), ROUND_HALF_UP)
                self.printed = time.time()
        """,
    "shop/debug.py": "def show(rows):\n    print(sorted(rows))\n",
    "check.py": "import shop\ndef run():\n    return shop.Invoice('1.005')\n",
}


def test_the_example_package_installs_and_uses_every_hook(project, tmp_path):
    source, target = Project(tmp_path / "source").copy("examples/plugin").root, tmp_path / "site"
    install = ["install", "-q", "--no-deps", "--no-index", "--no-build-isolation", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, target, source], check=True)
    summary = tmp_path / "summary.txt"
    environment = {"PYTHONPATH": str(target), "BILLING_SUMMARY": str(summary)}
    arguments = ["shop", "--scenario", "check.py:run", "--runs", 3]
    project.write(BILLING).run("mutate", *arguments, env=environment, expect=0)
    assert summary.read_text() == "drop-rounding-mode flagged\ndrop-sort ignored\n"
    check_examples(source / "mregtest_billing.py")
