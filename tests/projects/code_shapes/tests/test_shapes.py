import asyncio

import pytest
import shapes


@pytest.mark.parametrize("name", ["module_level", "default", "row", "level", "cached"])
def test_call(name):
    assert getattr(shapes, name)()


@pytest.mark.parametrize("name", ["generator", "delegating", "lazily"])
def test_iterate(name):
    assert len(list(getattr(shapes, name)())) == 3


def test_functions_as_values():
    assert shapes.AT_MODULE_LEVEL["pick"](shapes.RAW)
    assert shapes.decorated(shapes.RAW)
    assert shapes.closure()()


def test_box():
    box = shapes.Box()
    assert box.hidden and box.items() and box.declared()


def test_async():
    async def main():
        return await shapes.coroutine(), [item async for item in shapes.async_generator()]

    assert asyncio.run(main())


def test_output(capsys):
    shapes.printing()
    assert capsys.readouterr().out
    with pytest.raises(ValueError, match="1"):
        shapes.raising()
