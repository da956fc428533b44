import enum
import functools
from dataclasses import dataclass, field

RAW = (3, 1, 2)
MODULE_LEVEL = sorted(RAW)  # => flagged
AT_MODULE_LEVEL = {"pick": lambda items: sorted(items)}  # => flagged


def module_level():
    return MODULE_LEVEL


def default(items=tuple(sorted(RAW))):  # => flagged
    return items


def tagged(tags):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(items):
            return tags, function(sorted(items))  # => flagged

        return wrapper

    return decorate


@tagged(sorted(RAW))  # => flagged
def decorated(items):
    return items


class Registry(type):
    def __new__(cls, name, bases, namespace):
        namespace["fields"] = sorted(namespace["fields"])  # => flagged
        return super().__new__(cls, name, bases, namespace)


class Base(metaclass=Registry):
    fields = RAW

    def items(self):
        return [*RAW]


class Box(Base):
    fields = RAW
    order = sorted(RAW)  # => flagged

    def __init__(self):
        self.__hidden = RAW

    @property
    def hidden(self):
        return sorted(self.__hidden)  # => flagged

    def items(self):
        return sorted(super().items())  # => flagged

    @classmethod
    def declared(cls):
        return cls.order, cls.fields


@dataclass
class Row:
    cells: list = field(default_factory=lambda: sorted(RAW))  # => flagged


def row():
    return Row()


class Level(enum.Enum):
    ALL = tuple(sorted(RAW))  # => flagged


def level():
    return Level.ALL.value


def closure():
    def inner():
        return sorted(RAW)  # => flagged

    return inner


def generator():
    for item in sorted(RAW):  # => flagged
        yield item * 2


def delegating():
    yield from sorted(RAW)  # => flagged


def lazily():
    return (item * 2 for item in sorted(RAW))  # => flagged


async def coroutine():
    return sorted(RAW)  # => flagged


async def async_generator():
    for item in sorted(RAW):  # => flagged
        yield item


@functools.lru_cache
def cached():
    return sorted(RAW)  # => flagged


def printing():
    print(sorted(RAW))  # => flagged


def raising():
    raise ValueError(sorted(RAW))  # => flagged
