"""A job's dealings with loads: keeping and judging its inputs, making old rows again, and taking them back."""
