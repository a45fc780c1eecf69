"""The real settings, in a throwaway home. AUTOMATOR_TEST_DATABASE=postgresql puts Automator's own tables there."""

import atexit
import os
import shutil
import sys
import tempfile

ON_POSTGRESQL = os.environ.get("AUTOMATOR_TEST_DATABASE") == "postgresql"

for name in [name for name in os.environ if name.startswith("AUTOMATOR_") and not name.startswith("AUTOMATOR_TEST_")]:
    del os.environ[name]
os.environ.pop("DATABASE_URL", None)
# The tests start hundreds of processes, and none should compile the code again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
os.environ |= {"AUTOMATOR_HOME": tempfile.mkdtemp(prefix="automator-home-"), "AUTOMATOR_TIME_ZONE": "UTC"}
atexit.register(shutil.rmtree, os.environ["AUTOMATOR_HOME"], ignore_errors=True)

from automator.settings import *  # noqa: E402, F403
from automator.settings import DATABASE_FILE, DATABASES  # noqa: E402

if ON_POSTGRESQL:
    # tests/conftest.py starts the server, and fills in its address.
    DATABASES["default"] |= {"ENGINE": "django.db.backends.postgresql", "NAME": "automator", "OPTIONS": {}}
else:
    # The file that a real server in this home opens too.
    DATABASES["default"]["TEST"] = {"NAME": DATABASE_FILE}
