"""A patch takes effect at once, and restoring it leaves no trace."""

import sys
from types import ModuleType

import pytest

from mregtest.interpreter.patching import after_import, assign, wrap


class Base:
    def value(self):
        return 1


def doubled(original):
    return lambda *arguments: 2 * original(*arguments)


def test_an_inherited_method_is_inherited_again():
    instance = Base()
    with wrap(instance, "value", doubled):
        assert instance.value() == 2
    assert vars(instance) == {}


def test_an_own_attribute_gets_its_value_back():
    original = Base.value
    with assign(Base, "value", None):
        assert Base.value is None
    assert Base.value is original


def test_a_replaced_function_does_not_bind_as_a_method():
    module = ModuleType("numbers_of_a_test")
    module.absolute = abs
    with wrap(module, "absolute", doubled):
        assert type("Holder", (), {"function": module.absolute})().function(-2) == 4
    assert module.absolute is abs


def test_a_missing_public_name_is_skipped_and_a_missing_private_one_raises():
    wrap(Base, "absent", doubled)
    assert not hasattr(Base, "absent")
    with pytest.raises(AttributeError):
        wrap(Base, "_absent", doubled)


def test_a_callback_runs_once_its_module_is_imported(tmp_path, monkeypatch):
    (tmp_path / "imported_late.py").write_text("VALUE = 3", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    seen = []
    after_import("imported_late", lambda module: seen.append(module.VALUE))
    assert seen == []
    __import__("imported_late")
    after_import("imported_late", lambda module: seen.append(module.VALUE))
    del sys.modules["imported_late"]
    assert seen == [3, 3]
