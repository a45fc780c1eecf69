"""What was taken, where it went, and how a new input relates to it. docs/loads.md has the rules."""
