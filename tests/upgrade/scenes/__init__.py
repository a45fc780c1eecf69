from tests.upgrade.scenes import actions, batches, deliveries, finished, handlers, layouts, rows, stopped, waiting  # noqa: F401
