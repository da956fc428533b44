"""The first page of a GraphQL list over a model that has no default ordering."""

import django
from django.conf import settings

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
)
django.setup()

import strawberry  # noqa: E402
import strawberry_django  # noqa: E402
from django.db import connection, models  # noqa: E402


class Boat(models.Model):
    name = models.CharField(max_length=20)

    class Meta:
        app_label = "harbour"


@strawberry_django.type(Boat)
class BoatType:
    name: strawberry.auto


@strawberry.type
class Query:
    boats: list[BoatType] = strawberry_django.field(pagination=True)


SCHEMA = strawberry.Schema(Query)


def scenario():
    with connection.schema_editor() as editor:
        editor.create_model(Boat)
    try:
        for name in ("Tern", "Auk", "Skua", "Gull", "Loon"):
            Boat.objects.create(name=name)
        result = SCHEMA.execute_sync("{ boats(pagination: {offset: 0, limit: 3}) { name } }")
        assert not result.errors, result.errors
        return result.data
    finally:
        with connection.schema_editor() as editor:
            editor.delete_model(Boat)
