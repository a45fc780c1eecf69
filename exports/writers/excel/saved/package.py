"""The parts of a workbook's archive and the relations between them."""

import posixpath
import zipfile
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from lxml import etree

from exports.writers.excel import archive
from exports.writers.excel.parts import DECLARATION, SCHEMAS

Element: TypeAlias = etree._Element
CONTENT_TYPES = "[Content_Types].xml"


class Relation(NamedTuple):
    id: str
    # The last word of its type, such as "table".
    kind: str
    part: str


def parsed(xml: bytes) -> Element:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False, huge_tree=True))


def serialised(root: Element) -> bytes:
    return DECLARATION.encode() + etree.tostring(root, encoding="utf-8")


def tag_of(element: Element) -> str:
    return etree.QName(element).localname


def add_child(parent: Element, tag: str, **attributes: str) -> Element:
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


def child(parent: Element, tag: str, after: Iterable[str]) -> Element:
    """The child of that name. If there is none, it is made behind those that the schema puts before it."""
    found = parent.find(f"{{*}}{tag}")
    if found is None:
        earlier = [parent.index(each) + 1 for name in after for each in parent.iterfind(f"{{*}}{name}")]
        found = add_child(parent, tag)
        parent.insert(max(earlier, default=0), found)
    return found


def remove(element: Element, lists: Iterable[str] = ()) -> None:
    """Removes an element, and those of the `lists` around it that it leaves empty, which Excel takes for damage."""
    parent = element.getparent()
    if parent is not None:
        parent.remove(element)
        if "count" in parent.attrib:
            parent.set("count", str(len(parent)))
        if not len(parent) and tag_of(parent) in lists:
            remove(parent, lists)


class Package:
    """An archive with changes. Saving it copies each part that has none, without unpacking it."""

    def __init__(self, source: zipfile.ZipFile) -> None:
        self.source = source
        # Names of parts are alike in any letter case.
        self._names = {name.lower(): name for name in source.namelist()}
        self._trees: dict[str, tuple[Element, bytes]] = {}
        self._contents: dict[str, Iterable[bytes]] = {}

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._names

    def chunks(self, part: str) -> Iterable[bytes]:
        if part not in self:
            raise zipfile.BadZipFile
        return self._contents.get(part.lower()) or archive.chunks_of(self.source, self._names[part.lower()])

    def xml(self, part: str) -> Element:
        """A part's tree. What is changed in it is saved."""
        if part.lower() not in self._trees:
            root = parsed(b"".join(self.chunks(part)))
            self._trees[part.lower()] = root, serialised(root)
        return self._trees[part.lower()][0]

    def put(self, part: str, chunks: Iterable[bytes]) -> None:
        self._names.setdefault(part.lower(), part)
        self._contents[part.lower()] = chunks

    def of_type(self, *words: str) -> list[str]:
        """The parts whose content type has one of the words."""
        entries = self.xml(CONTENT_TYPES).iterfind("{*}Override")
        parts = (each.get("PartName")[1:] for each in entries if any(w in each.get("ContentType", "") for w in words))
        return [part for part in parts if part in self]

    def set_type(self, part: str, content_type: str) -> None:
        entries = self._overrides(part) or [add_child(self.xml(CONTENT_TYPES), "Override", PartName=f"/{part}")]
        entries[0].set("ContentType", content_type)

    def relations(self, part: str) -> Iterator[Relation]:
        """The relations of a part to others in the archive. Those of "" are the archive's own."""
        for each in self.xml(_relations_of(part)).iterfind("{*}*") if _relations_of(part) in self else ():
            target = posixpath.normpath(posixpath.join("/", posixpath.dirname(part), each.get("Target", "")))[1:]
            target = target if target in self else unquote(target)
            if each.get("TargetMode") != "External" and target in self:
                yield Relation(each.get("Id"), each.get("Type", "").rpartition("/")[2], target)

    def related(self, part: str, kind: str) -> list[str]:
        return [relation.part for relation in self.relations(part) if relation.kind == kind]

    def add(self, owner: str, pattern: str, relation_type: str, content_type: str, xml: bytes) -> tuple[str, str]:
        """Adds a part under the first free name of the pattern. Gives that name, and the id of the owner's relation."""
        part = next(name for name in map(pattern.format, count(1)) if name not in self)
        self.put(part, [xml])
        self.set_type(part, content_type)
        if _relations_of(owner) not in self:
            self.put(_relations_of(owner), [f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships"/>'.encode()])
        relations = self.xml(_relations_of(owner))
        taken = {each.get("Id") for each in relations}
        free = next(name for name in map("rId{}".format, count(1)) if name not in taken)
        target = posixpath.relpath(f"/{part}", f"/{posixpath.dirname(owner)}")
        add_child(relations, "Relationship", Id=free, Type=relation_type, Target=target)
        return part, free

    def drop(self, owner: str, part: str) -> None:
        """Removes a part and the owner's relation to it, with the tables that only it can have."""
        for table in self.related(part, "table"):
            self.drop(part, table)
        for relation in [each for each in self.relations(owner) if each.part == part]:
            self.unlink(owner, relation.id)
        for entry in self._overrides(part):
            remove(entry)
        for name in (part.lower(), _relations_of(part).lower()):
            for known in (self._names, self._trees, self._contents):
                known.pop(name, None)

    def unlink(self, owner: str, relation: str) -> None:
        for each in self.xml(_relations_of(owner)).findall("{*}*"):
            if each.get("Id") == relation:
                remove(each)

    def save(self, destination: Path, zip64: bool) -> None:
        for key, (root, before) in self._trees.items():
            if (xml := serialised(root)) != before:
                self._contents[key] = [xml]
        with archive.created(destination) as target:
            for key, name in self._names.items():
                if key in self._contents:
                    archive.put(target, name, self._contents[key], zip64)
                else:
                    archive.copy_packed(self.source, target, name)

    def _overrides(self, part: str) -> list[Element]:
        return [each for each in self.xml(CONTENT_TYPES) if each.get("PartName", "").lower() == f"/{part.lower()}"]


def _relations_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")
