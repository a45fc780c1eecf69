"""Joins, formulas, summaries, sorts and checks over staged rows. DuckDB evaluates them, in a process of its own."""
