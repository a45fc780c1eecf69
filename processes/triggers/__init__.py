"""What starts runs by itself: schedules, and the monitor of arriving files."""
