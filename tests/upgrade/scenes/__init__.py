from tests.upgrade.scenes import (  # noqa: F401
    actions,
    batches,
    deliveries,
    finished,
    handlers,
    layouts,
    rows,
    secrets,
    stopped,
    waiting,
)
