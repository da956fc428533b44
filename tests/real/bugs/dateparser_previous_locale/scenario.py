"""Two dates from a mailbox, the second of them in French."""

import dateparser


def scenario():
    return [dateparser.parse(text).date().isoformat() for text in ("03/07/2014", "12 janvier 2015")]
