"""Workbooks: xlsx, xlsm, xlsb, xls and ods, and the web pages, XML and text that are sent under their names."""
