"""When things fall due: cron expressions and calendars, as plain functions."""
