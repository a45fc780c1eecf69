"""Every record type. Layouts, their forms and their table, reading and proposals all follow this list."""

from processes.extract.access.record_type import ACCESS
from processes.extract.binary.record_type import BINARY
from processes.extract.dbase.record_type import DBASE
from processes.extract.delimited.record_type import DELIMITED
from processes.extract.excel.record_type import EXCEL
from processes.extract.fixed_text.record_type import FIXED_TEXT
from processes.extract.json_records.record_type import JSON
from processes.extract.parquet.record_type import PARQUET
from processes.extract.pdf.record_type import PDF_TABLE
from processes.extract.report.record_type import REPORT
from processes.extract.xml_records.record_type import XML

# By name, in the order in which a form offers them.
RECORD_TYPES = {
    each.name: each
    for each in (DELIMITED, JSON, BINARY, FIXED_TEXT, EXCEL, PDF_TABLE, REPORT, XML, PARQUET, DBASE, ACCESS)
}
# Those that a file can turn out to be, where its layout names none.
PICKED_BY_EXTENSION = {name: each for name, each in RECORD_TYPES.items() if each.extensions}
