"""A Django project needs no more than pytest does."""

FILES = {
    "manage.py": """
        import os

        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        from django.core.management import execute_from_command_line
        """,
    "settings.py": """
        INSTALLED_APPS = ["shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
        """,
    "shop/__init__.py": "",
    "shop/models.py": """
        from django.db import models

        class Name(models.CharField):
            def __init__(self, **options):
                super().__init__(max_length=9)

        class Item(models.Model):
            name = Name()

        def names():
            return sorted(item.name for item in Item.objects.all())

        def items():
            return list(Item.objects.order_by("name"))

        def query():
            return Item.objects.order_by("name"), models.Manager()

        def any_first():
            return Item.objects.all()[0].name
        """,
    "shop/tests.py": """
        from django.test import TestCase

        from shop import models

        class Shop(TestCase):
            def setUp(self):
                for name in "bca":
                    models.Item.objects.create(name=name)

            def test_sorted(self):
                assert models.names() and models.items() and models.Name() and models.query()

            def test_unsorted(self):
                assert models.any_first()
        """,
}


def test_after_the_two_steps_only_an_unordered_query_is_unstable(project):
    project.write(FILES)
    told = project.run("replay", "--runs", 1, expect=2).output
    assert "pip install pytest-django" in told
    project.write({"pytest.ini": "    [pytest]" + told.partition("[pytest]")[2]})
    plugin = {"PYTEST_ADDOPTS": "-p pytest_django.plugin"}
    found = project.run("replay", "--runs", 2, expect=1, env=plugin).scenarios
    assert found["test_sorted"]["verdict"] == "stable"
    assert found["test_unsorted"]["causes"] == ["row-order"]

    project.edit("shop/models.py", 'order_by("name"), models', "all(), models")
    again = project.run("replay", "--runs", 1, expect=0, env=plugin).scenarios
    assert again["test_sorted"]["hashes"][0] != found["test_sorted"]["hashes"][0]
