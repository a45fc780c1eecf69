"""Everything that an installation can change comes from the environment. docs/settings.md lists it."""

import os
from datetime import timedelta
from pathlib import Path
from socket import gethostname
from typing import Literal

from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path

from automator.environment import keeping, limits, option, postgresql, time_zone
from automator.home import open_home
from automator.sign_on_settings import sign_on
from automator.web_settings import *  # noqa: F403

HOME = Path(option("HOME", str, user_data_path("automator", appauthor=False))).expanduser().resolve()
SECRET_KEY = option("SECRET_KEY", str, open_home(HOME))
URL = option("URL", str, "").rstrip("/")
PROXY = option("PROXY", str, "")
TIME_ZONE = time_zone()
ADMIN_PASSWORD = option("ADMIN_PASSWORD", str, "")
SIGN_ON = sign_on()
# It holds also after sign-on is turned off.
SIGN_ON_TOKEN_LIFE = option("OIDC_TOKEN_LIFE", timedelta, timedelta(days=7))

LEASE = option("LEASE", timedelta, timedelta(seconds=30))
DRAIN = option("DRAIN", timedelta, timedelta(seconds=20), may_be_zero=True)
SCAN_EVERY = option("SCAN_EVERY", timedelta, timedelta(seconds=1))
REMOTE_SCAN_EVERY = option("REMOTE_SCAN_EVERY", timedelta, timedelta(seconds=15))
COMMAND_TIME_LIMIT = option("COMMAND_TIME_LIMIT", timedelta, timedelta(minutes=5))
KEEP_RUNS = option("KEEP_RUNS", timedelta, timedelta(days=90), may_be_zero=True)
KEEP_INPUTS = keeping(option("KEEP_INPUTS", str, "35d"))
KEEP_INPUTS_BYTES = int(option("KEEP_INPUTS_GB", float, 20) * 1024**3)
KEEP_LOCATION = option("KEEP_LOCATION", str, "")
LIMITS = limits()
EXPRESSION_MEMORY = option("EXPRESSION_MEMORY_MB", int, 768) * 1024**2
EXPORT_BEHAVIOR = option("EXPORT_BEHAVIOR", str, "ace_oledb").lower()
if EXPORT_BEHAVIOR not in ("ace_dao", "ace_oledb"):
    raise ImproperlyConfigured("AUTOMATOR_EXPORT_BEHAVIOR must be ace_dao or ace_oledb.")

SMTP_HOST = option("SMTP_HOST", str, "")
SMTP_USER = option("SMTP_USER", str, "")
SMTP_PASSWORD = option("SMTP_PASSWORD", str, "")
SMTP_SECURITY = option("SMTP_SECURITY", Literal["auto", "starttls", "tls", "none"], "auto")
SMTP_PORT = option("SMTP_PORT", int, 465 if SMTP_SECURITY == "tls" else 587 if SMTP_USER else 25)
MAIL_FROM = option("MAIL_FROM", str, SMTP_USER if "@" in SMTP_USER else f"Automator <automator@{gethostname()}>")
MAIL_LIMIT = option("MAX_MAIL_MB", int, 20) * 1024**2
SEND_TIMEOUT = option("SEND_TIMEOUT", timedelta, timedelta(seconds=30))

Q_CLUSTER = {
    "name": "automator",
    "workers": option("WORKERS", int, max(2, min(os.cpu_count() or 2, 8))),
    "recycle": 10_000,
    # The Job table keeps results and times jobs out. These only keep django-q2's own checks quiet.
    "save_limit": -1,
    "timeout": 1,
    "retry": 2,
    "orm": "default",
    "log_level": "WARNING",
}

DATABASE_FILE = HOME / "automator.sqlite3"
DATABASE_URL = os.environ.get("DATABASE_URL", "")
if DATABASE_URL.startswith(("postgres://", "postgresql://")):
    database = postgresql(DATABASE_URL)
    # A node that freezes inside a transaction must not hold its locks for longer than its lease.
    patience = f"-c idle_in_transaction_session_timeout={int(max(LEASE.total_seconds(), 10) * 1000)}"
    # One that is cut off must notice that before its lease ends. TCP alone would take a quarter of an hour.
    probe = max(int(LEASE.total_seconds() / 6), 1)
    silence = {"tcp_user_timeout": 3000 * probe, "keepalives_idle": probe, "keepalives_interval": probe}
    database["OPTIONS"] = {"connect_timeout": 10, "options": patience, **silence, **database.get("OPTIONS", {})}
elif DATABASE_URL:
    raise ImproperlyConfigured("DATABASE_URL must start with postgresql://. Leave it unset to use SQLite.")
else:
    database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATABASE_FILE,
        "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA synchronous=FULL"},
    }
    # A job's statements come round in turn, so a cache that is a little too small for them holds none.
    database["OPTIONS"]["cached_statements"] = 512
DATABASES = {"default": {**database, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}
# A job records all its files in one transaction, which in SQLite holds up every other process.
# So many take about ten seconds. After half a lease, the node ends its workers.
MAX_FILES_PER_JOB = option("MAX_FILES_PER_JOB", int, None if DATABASE_URL else 40_000)
# Its workers are used, and none of its tables.
MIGRATION_MODULES = {"django_q": None}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ = True
USE_I18N = False

LOG_LEVEL = option("LOG_LEVEL", Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], "WARNING")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": LOG_LEVEL},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
