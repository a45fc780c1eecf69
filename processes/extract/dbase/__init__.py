"""The record type `dbase`."""
