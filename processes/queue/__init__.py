"""Claims, leases and retries. The Job table is the truth."""
