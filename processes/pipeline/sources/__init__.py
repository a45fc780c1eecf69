"""Where a project's rows are read from: files, queries and topics."""
