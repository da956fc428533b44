"""The body of a response with a field of several choices."""

import django
from django.conf import settings

settings.configure()
django.setup()

from rest_framework import serializers  # noqa: E402
from rest_framework.renderers import JSONRenderer  # noqa: E402

DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday"]


class Opening(serializers.Serializer):
    days = serializers.MultipleChoiceField(choices=DAYS)


def scenario():
    return JSONRenderer().render(Opening({"days": DAYS}).data)
