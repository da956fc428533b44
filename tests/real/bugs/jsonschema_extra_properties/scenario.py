"""The message for a document with several properties that its schema forbids."""

from jsonschema import Draft202012Validator

SCHEMA = {"properties": {"name": {"type": "string"}}, "additionalProperties": False}


def scenario():
    document = {"name": "Ada", "town": 1, "street": 2, "floor": 3, "door": 4}
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(document)]
