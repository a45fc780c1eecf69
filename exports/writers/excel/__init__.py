"""Excel workbooks (xlsx and xlsm). `writer` is the way in."""
