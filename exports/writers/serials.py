"""Moments as Excel and Access hold them: a floating-point number of days."""

from datetime import date

import numpy as np

DAY = 86_400_000_000
UNIX = date(1970, 1, 1)
LAST_DAY = (date(9999, 12, 31) - UNIX).days
LAST_SECOND = DAY - 1_000_000
NO_YEAR_10000 = "ends at 9999-12-31 23:59:59, so that second was written without its fraction."


def days_and_times(microseconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Splits moments into days since 1970 and microseconds of the day.

    The last second of 9999 loses its fraction. Both programs round to the second, and neither has a year 10000.
    """
    days, times = np.divmod(microseconds, DAY)
    return days, np.where(days == LAST_DAY, np.minimum(times, LAST_SECOND), times)


def with_time(days: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Adds times to a number of days that is not negative. The sum is never rounded up to the next day."""
    return np.minimum(days + times / DAY, np.nextafter(days + 1.0, 0))
