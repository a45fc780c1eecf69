from tests.support.receivers import smtp, web  # noqa: F401
from tests.support.steps import steps  # noqa: F401
