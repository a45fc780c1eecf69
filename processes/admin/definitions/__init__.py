"""The pages on which definitions are made and changed."""

from processes.admin.definitions import (
    history,
    layouts,
    places,
    processes,
    projects,
    queues_and_calendars,
    secrets,
    teams,
)

__all__ = ["history", "layouts", "places", "processes", "projects", "queues_and_calendars", "secrets", "teams"]
