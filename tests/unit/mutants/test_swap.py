"""A mutant's function replaces the original only where that equals a fresh import."""

import marshal
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from os.path import realpath
from types import CodeType

import pytest

from mregtest.mutants.change import Change, CompiledFunction
from mregtest.mutants.swap import LiveCode, with_mutated_functions

PLAIN = "def price():\n    return 1\n\ndef other():\n    return 1\n"
CLOSURE = "def make(a):\n    def price():\n        return a + 1\n    return price\n"
METHOD = "class Cart:\n    def price(self):\n        return 1\n"


@pytest.fixture
def path(tmp_path):
    return realpath(tmp_path / "shop.py")


def loaded(code, **names):
    exec(code, names)
    return names


def module(source, path):
    return compile(source, path, "exec")


def nested_code(code):
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_code(constant)


def change_to(mutated, path, first, last):
    """Return the change that holds the functions on these lines of the mutated source."""
    codes = {
        (code.co_qualname, code.co_firstlineno): code
        for code in nested_code(module(mutated, "elsewhere.py"))
        if first <= code.co_firstlineno <= last
    }
    function = CompiledFunction(first, last, marshal.dumps(codes))
    return Change(file=path, text=mutated, marks={}, functions=(function,))


def swap(change):
    return LiveCode([change.file]).swap(change)


def test_only_the_mutated_function_changes_and_it_keeps_its_file(path):
    shop = loaded(module(PLAIN, path))
    price = shop["price"]
    assert swap(change_to(PLAIN.replace("1", "2"), path, 1, 2))
    assert (price(), shop["other"](), price.__code__.co_filename) == (2, 1, path)


def test_a_closure_that_was_already_made_changes_too(path):
    shop = loaded(module(CLOSURE, path))
    earlier = shop["make"](10)
    assert swap(change_to(CLOSURE.replace("+", "-"), path, 1, 4))
    assert (earlier(), shop["make"](20)()) == (9, 19)


def test_the_imports_of_a_mutant_are_run(path):
    shop = loaded(module(PLAIN, path))
    change = change_to(PLAIN.replace("1", "math.floor(2.5)"), path, 1, 2)
    assert swap(replace(change, imports=("import math",)))
    assert shop["price"]() == 2


def test_a_file_that_is_not_yet_imported_is_left_to_the_loader(path):
    assert swap(change_to(PLAIN, path, 1, 2))


def test_a_mutant_outside_any_function_needs_an_import(path):
    shop = loaded(module(PLAIN, path))
    assert not swap(replace(change_to(PLAIN.replace("1", "2"), path, 1, 2), functions=()))
    assert shop["price"]() == 1


@pytest.mark.parametrize("mutated", ["return 1", "yield a"])
def test_other_free_variables_or_another_kind_of_function_need_an_import(path, mutated):
    earlier = loaded(module(CLOSURE, path))["make"](10)
    assert not swap(change_to(CLOSURE.replace("return a + 1", mutated), path, 1, 4))
    assert earlier() == 11


def test_a_suspended_generator_needs_an_import(path):
    source = "def prices():\n    yield 1\n"
    suspended = loaded(module(source, path))["prices"]()
    assert not swap(change_to(source.replace("1", "2"), path, 1, 2))
    assert list(suspended) == [1]


def test_code_from_an_import_hook_needs_an_import(path):
    class CheckingLoader(SourceFileLoader):
        def source_to_code(self, data, path):
            return module(data, path)

    shop = loaded(module(PLAIN, path), __loader__=CheckingLoader("shop", path))
    assert not swap(change_to(PLAIN.replace("1", "2"), path, 1, 2))
    assert shop["price"]() == 1


def test_a_method_is_replaced_in_the_code_of_its_module(path):
    change = change_to(METHOD.replace("1", "2"), path, 2, 3)
    cart = loaded(with_mutated_functions(module(METHOD, path), change.functions))["Cart"]()
    assert (cart.price(), cart.price.__code__.co_filename) == (2, path)


@pytest.mark.parametrize(
    "mutated", [METHOD.replace("price", "cost"), METHOD.replace("1", "super().price()")]
)
def test_a_function_that_does_not_fit_its_module_is_refused(path, mutated):
    assert (
        with_mutated_functions(module(METHOD, path), change_to(mutated, path, 2, 3).functions)
        is None
    )
