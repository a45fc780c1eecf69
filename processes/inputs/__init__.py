"""Which items of an input are new: lookups, the file ledger and quarantine."""
