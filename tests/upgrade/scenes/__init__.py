from tests.upgrade.scenes import actions, batches, deliveries, finished, handlers, rows, stopped, waiting  # noqa: F401
