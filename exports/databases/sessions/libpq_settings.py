"""Turns the settings of PostgreSQL's ODBC driver into those of libpq, or says that it cannot."""

import re

from psycopg import Error
from psycopg.conninfo import conninfo_to_dict

from exports.databases.contract import Database
from exports.databases.dialects.postgres import libpq_options
from exports.databases.errors import SlowWayError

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
# The ODBC driver acts on these, in ways that libpq cannot. Its other settings only shape how it presents things, and
# it passes over those that it does not know. The short names are its own abbreviations.
DRIVERS_OWN = {"dsn", "filedsn", "connsettings", "a6", "readonly", "a0", "ca", "d5", "translationdll"}


def libpq_settings(database: Database, settings: dict[str, str]) -> dict[str, str]:
    """Translates the settings. Raises if one might make the ODBC driver connect or act differently."""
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
        elif key in DRIVERS_OWN and value not in ("", "0"):
            raise SlowWayError(f"only the ODBC driver can obey the setting {key}")
    try:
        translated |= {key: str(value) for key, value in conninfo_to_dict(libpq_options(settings)).items()}
    except Error:
        raise SlowWayError("only the ODBC driver can read the setting pqopt") from None
    if database.password:
        translated["password"] = database.password
    elif re.search("[%+]", translated.get("password", "")):
        # The driver may read these as URL escapes.
        raise SlowWayError("only the ODBC driver can read a password with % or + in the connection string")
    return {key: value for key, value in translated.items() if value} | {"client_encoding": "UTF8"}
