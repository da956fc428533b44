"""Two pages from one converter that is reset between them. Only the second defines a term."""

import markdown

CONVERTER = markdown.Markdown(extensions=["abbr"])
PAGES = ("Tides are given in UTC.", "Noon UTC.\n\n*[UTC]: Coordinated Universal Time")


def scenario():
    return [CONVERTER.reset().convert(page) for page in PAGES]
