"""Wake-ups, locks, threads, subprocesses and error isolation: what the floors above share."""
