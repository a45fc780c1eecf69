"""Turns the settings of PostgreSQL's ODBC driver into those of libpq, or says that it cannot."""

import re

from psycopg import Error
from psycopg.conninfo import conninfo_to_dict

from exports.databases.contract import Database

TRANSLATED = {
    "server": "host",
    "servername": "host",
    "port": "port",
    "database": "dbname",
    "uid": "user",
    "username": "user",
    "pwd": "password",
    "password": "password",
    "sslmode": "sslmode",
}
# These shape only how the ODBC driver presents things, and a DSN made by its dialog holds them all.
HARMLESS = re.compile(
    "driver|description|debug|commlog|trace(file)?|protocol|fetch|usedeclarefetch|unknownsizes|max(long)?varcharsize"
    "|(text|unknowns)aslongvarchar|boolsaschar|byteaaslongvarbinary|parse|extrasystableprefixes|lfconversion|bi|ab"
    "|updatablecursors|trueisminus1|useserversideprepare|lowercaseidentifier|uniqueindex|fakeoidindex|showoidcolumn"
    "|rowversioning|showsystemtables|xaopt|d6|optionalerrors|batchsize|ignoretimeout|fetchrefcursors|numericas"
    "|keepalive(time|interval)"
)


def libpq_settings(database: Database, settings: dict[str, str]) -> dict[str, str] | None:
    """Translates the settings. Gives None if one might make the ODBC driver connect or act differently."""
    translated = {
        "connect_timeout": str(database.connect_seconds),
        "application_name": "Automator",
        "keepalives_idle": "30",
        "keepalives_interval": "10",
        "keepalives_count": "6",
    }
    for key, value in settings.items():
        if key in TRANSLATED:
            translated[TRANSLATED[key]] = value
        elif value and key != "pqopt" and not HARMLESS.fullmatch(key) and (key, value) != ("readonly", "0"):
            return None
    try:
        translated |= {key: str(value) for key, value in conninfo_to_dict(settings.get("pqopt", "")).items()}
    except Error:
        return None
    if database.password:
        translated["password"] = database.password
    elif re.search("[%+]", translated.get("password", "")):
        # The driver may read these as URL escapes.
        return None
    return {key: value for key, value in translated.items() if value} | {"client_encoding": "UTF8"}
