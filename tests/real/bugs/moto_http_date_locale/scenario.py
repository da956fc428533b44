"""An HTTP date, written by a program that has adopted its user's locale."""

import locale
from datetime import datetime

from moto.core.utils import rfc_1123_datetime


def scenario():
    locale.setlocale(locale.LC_ALL, "")
    return rfc_1123_datetime(datetime(2016, 10, 4, 9, 30))
