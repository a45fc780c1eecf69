"""The record type `xml`."""
