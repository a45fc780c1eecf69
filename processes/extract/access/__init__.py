"""The record type `access`."""
