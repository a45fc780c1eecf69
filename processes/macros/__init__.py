"""Fills in naming macros such as &[yyyy], and values such as ${run.id}, in text and in SQL."""
