"""The MySQL DDL of a table with three options."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.schema import CreateTable


def scenario():
    pets = sa.Table(
        "pets",
        sa.MetaData(),
        sa.Column("age", sa.Integer),
        mysql_engine="Aria",
        mysql_max_rows="500",
        mysql_checksum="1",
    )
    return str(CreateTable(pets).compile(dialect=mysql.dialect()))
