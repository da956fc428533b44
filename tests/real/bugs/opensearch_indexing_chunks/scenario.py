"""The rows that would be sent to a search index, read two at a time. No server is used."""

import django
from django.conf import settings
from django.db import connection, models

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
)
django.setup()

from django_opensearch_dsl import Document  # noqa: E402
from django_opensearch_dsl.registries import registry  # noqa: E402


class Island(models.Model):
    name = models.CharField(max_length=20)

    class Meta:
        app_label = "atlas"


@registry.register_document
class IslandDocument(Document):
    class Index:
        name = "islands"

    class Django:
        model = Island
        fields = ("name",)
        queryset_pagination = 2


with connection.schema_editor() as editor:
    editor.create_model(Island)
Island.objects.bulk_create(Island(name=name) for name in ("Mull", "Skye", "Jura", "Eigg", "Rum"))


def scenario():
    return [island.name for island in IslandDocument().get_indexing_queryset()]
