"""The operating-system processes that do the work: the scheduler, the sentinel and its workers."""
