"""What openpyxl would drop from a workbook. It keeps only what it has a model for, and says little of the rest."""

import re
import zipfile
from collections import Counter
from xml.etree import ElementTree

from exports.writers.excel.archive import chunks_of

# Parts are known by a word in their content type. These are made again, or are judged by what is in them.
REBUILT = ("calcChain", "sharedStrings", ".main+xml", "-properties+xml", "vmlDrawing", ".drawing+xml", ".person+xml")
COSMETIC = {
    "printerSettings": "printer settings",
    "chartstyle": "chart styles",
    "chartcolorstyle": "chart styles",
    "themeOverride": "chart styles",
    "customXmlProperties": "SharePoint properties",
}
PART_NAMES = {
    "vbaProject": "macros (use .xlsm to keep them)",
    "threadedcomments": "threaded comments",
    "slicer": "slicers",
    "timeline": "timelines",
    "connections": "data connections",
    "queryTable": "data connections",
    "model+data": "the data model",
    "sheetMetadata": "dynamic array formulas",
    "chartshapes": "shapes in charts",
    "chart": "charts",
    "diagram": "SmartArt",
    "image/": "pictures",
    "controlproperties": "form controls",
    "classificationlabels": "the sensitivity label",
    "oleObject": "embedded objects",
    "signature": "digital signatures",
}
# By an element in a part that is kept. Text in cells cannot match, because its "<" is escaped.
SHEET_ELEMENTS = {
    b"sparklineGroup": "sparklines",
    b"conditionalFormattings": "newer conditional formats, such as data bars",
    b"x14:dataValidations": "drop-down lists that refer to other sheets",
    b"oleObject": "embedded objects",
    b"legacyDrawingHF": "pictures in headers or footers",
    b"picture": "background pictures",
    b"protectedRange": "ranges that may be edited",
    b"customSheetView": "custom views",
}
IN_SHEET = re.compile(rb"<(?:\w+:)?(" + b"|".join(SHEET_ELEMENTS) + rb")[ >]")
SHAREPOINT = ("contentTypeSchema", "FormTemplates", "documentManagement")


def dropped(before: zipfile.ZipFile, after: zipfile.ZipFile) -> tuple[list[str], list[str]]:
    """Compares a workbook with its saved copy. Names what is lost and, apart from that, what only changes looks."""
    old, new = _content_types(before), _content_types(after)
    lost: dict[str, None] = {}
    cosmetic: dict[str, None] = {}
    # Pictures may be saved in another format, and sheets are ours to add and remove.
    missing = Counter(map(_kind, old.values())) - Counter(map(_kind, new.values()))
    for part, content_type in old.items():
        if "worksheet+xml" in content_type:
            lost |= dict.fromkeys(_in_sheet(before, part))
        elif "drawing+xml" in content_type and _has_shapes(before.read(part)):
            lost["text boxes and shapes"] = None
        elif "activeX" in content_type:
            # In xlsm the part is copied, but the sheet forgets it.
            lost["ActiveX controls"] = None
        elif part.startswith("customXml/item") and "Props" not in part:
            if not any(word.encode() in before.read(part) for word in SHAREPOINT):
                lost["Power Query or other custom data"] = None
        elif missing[_kind(content_type)] and not any(word in content_type for word in REBUILT):
            if word := next((word for word in COSMETIC if word in content_type), None):
                cosmetic[COSMETIC[word]] = None
            else:
                lost[next((name for word, name in PART_NAMES.items() if word in content_type), part)] = None
    return list(lost), list(cosmetic)


def _kind(content_type: str) -> str:
    return "image/" if content_type.startswith("image/") else content_type


def _content_types(archive: zipfile.ZipFile) -> dict[str, str]:
    types = ElementTree.fromstring(archive.read("[Content_Types].xml"))
    by_name = {entry.get("PartName", "").lstrip("/"): entry.get("ContentType", "") for entry in types}
    by_ending = {entry.get("Extension", "").lower(): entry.get("ContentType", "") for entry in types}
    parts = (
        name
        for name in archive.namelist()
        if not name.endswith(("/", ".rels")) and not name.startswith(("[", "docProps/thumbnail"))
    )
    return {part: by_name.get(part) or by_ending.get(part.rpartition(".")[2].lower(), "") for part in parts}


def _in_sheet(archive: zipfile.ZipFile, part: str) -> list[str]:
    found, tail = [], b""
    for chunk in chunks_of(archive, part):
        found += IN_SHEET.findall(tail + chunk)
        tail = chunk[-40:]
    return [SHEET_ELEMENTS[element] for element in found]


def _has_shapes(drawing: bytes) -> bool:
    root = ElementTree.fromstring(drawing)
    shapes = (shape for tag in ("sp", "cxnSp", "grpSp") for shape in root.iterfind(f".//{{*}}{tag}"))
    # A form control's shape only mirrors the control, which is counted as a part.
    return any(shape.find(".//{*}compatExt") is None for shape in shapes)
