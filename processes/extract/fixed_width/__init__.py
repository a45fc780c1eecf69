"""What binary and text files of fixed-width records share."""
