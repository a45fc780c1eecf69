"""Printed reports, whose rows are picked out by templates."""
