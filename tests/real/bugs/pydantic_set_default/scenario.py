"""The JSON schema of a model with a field whose default is a set."""

from pydantic import BaseModel


class Account(BaseModel):
    roles: set[str] = {"reader", "author", "editor", "owner", "guest"}


def scenario():
    return Account.model_json_schema()
