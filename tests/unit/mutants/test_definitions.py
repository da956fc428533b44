from textwrap import dedent

import libcst as cst
import libcst.matchers as m
import pytest
from libcst.metadata import FullyQualifiedNameProvider, QualifiedNameProvider

import mregtest
from mregtest.mutants.discovery.project_names import Project
from mregtest.mutants.discovery.site import FileSite
from mregtest.mutants.discovery.source_text import SourceText
from mregtest.mutants.discovery.syntax_tree import SyntaxTree
from mregtest.testing import check_examples

FILES = {
    "src/shop/__init__.py": "from .cart import cart\nfrom .parts import *\nfrom . import base",
    "src/shop/cart.py": "def cart(size: int = 3): ...\ndef other(): ...",
    "src/shop/parts/__init__.py": "from .tools import *\nfrom .. import *",
    "src/shop/parts/tools.py": """
        __all__ = ["tool", "alias", "nap"]
        from time import sleep as nap
        def tool(a, /, b=1, *rest, c: str, **more): ...
        def hidden(): ...
        alias = tool
        """,
    "src/shop/base.py": """
        import dataclasses, threading
        class Base:
            def __init__(self, clock=None): ...
            def run(self, n): ...
            @classmethod
            def make(cls, n): ...
            @staticmethod
            def plain(n): ...
        @dataclasses.dataclass
        class Point:
            x: int
            tags: list = dataclasses.field(default_factory=list)
        class Worker(threading.Thread): ...
        class Loop(Loop): ...
        """,
    "src/shop/broken.py": "def (",
    "src/shop/ring.py": "from .ring import spin",
    "src/shop/boom.py": "raise SystemExit\ndef safe(): ...",
}
SUBCLASS = "from .base import Base\nclass A(Base):\n    def f(self): "


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(dedent(text))
    return root


def last_callee(root, code):
    tree = SyntaxTree(SourceText("src/shop/user.py", code.encode()))
    outermost = [call for call in tree.by_kind[cst.Call] if type(tree.parent(call)) is cst.Expr]
    return FileSite(tree, Project(root)), outermost[-1].func


@pytest.mark.parametrize(
    ("code", "name", "parameters"),
    [
        ("from .cart import other\nother()", "shop.cart.other", ""),
        ("from . import cart\ncart()", "shop.cart.cart", "size"),
        ("import shop\nshop.cart()", "shop.cart.cart", "size"),
        ("import shop as s\ns.tool()", "shop.parts.tools.tool", "a b rest c more"),
        ("from shop import alias\nalias()", "shop.parts.tools.tool", "a b rest c more"),
        ("from .parts import *\ntool()", "shop.parts.tools.tool", "a b rest c more"),
        ("def f():\n    from .boom import safe\n    safe()", "shop.boom.safe", ""),
        ("from shop import base\nbase.Base()", "shop.base.Base", "clock"),
        ("from .base import Point\nPoint()", "shop.base.Point", "x tags"),
        ("from .base import Base\nBase.run()", "shop.base.Base.run", "self n"),
        ("from .base import Base\nBase.make()", "shop.base.Base.make", "n"),
        ("from .base import Base\nBase().plain()", "shop.base.Base.plain", "n"),
        ("from .base import Base\nb = Base()\nb.run()", "shop.base.Base.run", "n"),
        ("from .base import Base\ndef f(b: Base): b.run()", "shop.base.Base.run", "n"),
        (SUBCLASS + "self.run()", "shop.base.Base.run", "n"),
        (SUBCLASS + "super().__init__()", "shop.base.Base.__init__", "clock"),
        (SUBCLASS + "A()", "shop.user.A", "clock"),
        ("def f():\n    def g(x): ...\n    g()", "shop.user.f.g", "x"),
    ],
)
def test_a_name_leads_to_its_definition(root, code, name, parameters):
    site, callee = last_callee(root, code)
    found = site.definition(callee)
    assert (found.name, [one.name for one in found.parameters]) == (name, parameters.split())


@pytest.mark.parametrize(
    "code",
    [
        "import shop\nshop.hidden()",
        "import shop\nshop.absent()",
        "from .broken import f\nf()",
        "from .ring import spin\nspin()",
        "from ......far import f\nf()",
        "from .cart import other\ndef f(other): other()",
        "import json\njson.dumps()",
    ],
)
def test_what_the_project_does_not_define_has_no_definition(root, code):
    site, callee = last_callee(root, code)
    assert site.definition(callee) is None


@pytest.mark.parametrize("name", ["Worker", "Loop"])
def test_the_parameters_of_a_class_with_an_unknown_base_are_unknown(root, name):
    site, callee = last_callee(root, f"from .base import {name}\n{name}()")
    assert site.definition(callee).parameters is None


def test_parameters_have_kinds_defaults_and_annotations(root):
    site, callee = last_callee(root, "from . import tool\ntool()")
    found = site.definition(callee)
    assert found.path == "src/shop/parts/tools.py" and site.root == root
    assert [(one.kind, one.default, one.annotation) for one in found.parameters] == [
        ("positional-only", None, None),
        ("positional", "1", None),
        ("*", None, None),
        ("keyword-only", None, "str"),
        ("**", None, None),
    ]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("from . import nap\nnap()", "time.sleep"),
        ("from .cart import other\nother()", "shop.cart.other"),
        ("import shop\nshop.tool()", "shop.tool"),
    ],
)
def test_what_a_name_resolves_to(root, code, name):
    site, callee = last_callee(root, code)
    assert site.resolve(callee) == name


@pytest.mark.parametrize("provider", [QualifiedNameProvider, FullyQualifiedNameProvider])
def test_metadata_matchers_work(provider):
    is_dump = m.MatchMetadataIfTrue(
        provider, lambda names: any(name.name == "json.dumps" for name in names)
    )
    code = "from json import dumps as d\nd(x) + e(x)"

    @mregtest.operator(
        "unwrap", matches=m.Call(func=is_dump), examples={code: code.replace("d(x)", "x")}
    )
    def unwrap(node, site):
        yield node.args[0].value

    check_examples(unwrap)


@pytest.mark.parametrize(
    ("code", "mutant"),
    [
        ("f(gone)", "f()"),
        ("f(a, gone)", "f(a)"),
        ("f(gone, k=1)", "f(k=1)"),
        ("f(\n    a,\n    k=gone,\n)", "f(\n    a,\n)"),
        ("y = [a, gone]", "y = [a]"),
    ],
)
def test_an_item_of_a_list_can_be_removed(code, mutant):
    gone = m.Name("gone")

    @mregtest.operator("remove", matches=m.Arg(gone) | m.Element(gone), examples={code: mutant})
    def remove(node, site):
        yield cst.RemoveFromParent()

    check_examples(remove)
