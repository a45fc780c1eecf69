"""Reading a workbook that any program has saved, part by part, so that what is not changed can be copied as it is."""
