"""An XMP packet whose lists can be changed while all else in it stays as it was."""

import mmap
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lxml import etree
from PIL import IptcImagePlugin, JpegImagePlugin, TiffImagePlugin

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "vocabfree": "urn:vocabfree:keywords/1/",
}
FLAT = "dc:subject"

_EMPTY = f"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>""".encode()
# XMP is stored as plain text so that it can be found without knowing the file's format.
_PACKET = re.compile(rb"<x:x[am]pmeta[^\0]*?</x:x[am]pmeta>")
# What a person says of a photo. An exported photo's edit history is left out, or an editor would apply it again.
_DESCRIPTIVE = tuple(
    f"{{{NAMESPACES[prefix]}}}{name}"
    for prefix, name in [("dc", ""), ("lr", ""), ("digiKam", ""), ("mwg-rs", ""), ("xmp", "Rating"), ("xmp", "Label")]
)
_IPTC_KEYWORDS = (2, 25)
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Packet:
    """Properties are named as in "dc:subject". Raises ValueError for data that is not XMP."""

    def __init__(self, data: bytes = _EMPTY) -> None:
        try:
            self._tree = etree.fromstring(data, etree.XMLParser(resolve_entities=False)).getroottree()
        except etree.XMLSyntaxError as error:
            raise ValueError(f"it is damaged ({error.msg})") from error
        rdf = next(self._tree.iter(_tag("rdf:RDF")), None)
        if rdf is None or self._tree.docinfo.doctype:
            raise ValueError("it is not XMP")
        self._rdf, self._is_declared = rdf, data.startswith(b"<?xml")

    def __bytes__(self) -> bytes:
        return etree.tostring(self._tree, encoding="UTF-8", xml_declaration=self._is_declared) + b"\n"

    def get(self, name: str) -> list[str]:
        """A list's items. Some programs write a list of one as plain text, or as an attribute."""
        paths = (f"*/{name}/*/rdf:li", f"*/{name}[not(*)]", f"*/@{name}")
        found = self._rdf.xpath("|".join(paths), namespaces=NAMESPACES)
        texts = (each if isinstance(each, str) else "".join(each.itertext()) for each in found)
        return [str(text) for text in texts if text.strip()]

    def set(self, name: str, values: Sequence[str], kind: str = "rdf:Bag") -> None:
        if list(values) == self.get(name):
            return
        for description in self._rdf.findall("*"):
            description.attrib.pop(_tag(name), "")
            for earlier in description.findall(_tag(name)):
                description.remove(earlier)
        if values:
            prefix = name.partition(":")[0]
            holder = etree.SubElement(self._description(), _tag(name), nsmap={prefix: NAMESPACES[prefix]})
            items = etree.SubElement(holder, _tag(kind))
            for value in values:
                etree.SubElement(items, _tag("rdf:li")).text = value
            etree.indent(holder, " ", level=3)
            holder.tail = "\n   "

    def keep_descriptive(self) -> bool:
        """Removes every other property. Returns whether any is left."""
        for description in self._rdf.findall("*"):
            for name in description.keys():  # noqa: SIM118 - an element is no dictionary
                if not name.startswith((*_DESCRIPTIVE, _tag("rdf:"))):
                    del description.attrib[name]
            for child in description.findall("*"):
                if not str(child.tag).startswith(_DESCRIPTIVE):
                    description.remove(child)
        etree.cleanup_namespaces(self._tree)
        return bool(self._rdf.xpath("*/*|*/@*[local-name() != 'about']"))

    def _description(self) -> etree._Element:
        description = self._rdf.find("*")
        if description is None:
            description = etree.SubElement(self._rdf, _tag("rdf:Description"), {_tag("rdf:about"): ""})
            description.text, description.tail = "\n   ", "\n "
        return description


def embedded(image: Path) -> Packet:
    """The keywords, captions, rating and faces that an image holds itself, with its IPTC keywords as flat ones."""
    packet = _first_descriptive(image) if image.stat().st_size else Packet()
    packet.set(FLAT, list(dict.fromkeys([*packet.get(FLAT), *_iptc_keywords(image)])))
    return packet


def xml_text(text: str) -> str:
    return " ".join(_NOT_XML.sub(" ", text).split())


def _first_descriptive(image: Path) -> Packet:
    """A phone's depth map or gain map has a packet too, which may come first."""
    with image.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        found = _PACKET.findall(data)
    for each in found:
        with suppress(ValueError):
            if (packet := Packet(each)).keep_descriptive():
                return packet
    return Packet()


def _iptc_keywords(image: Path) -> list[str]:
    for reader in (JpegImagePlugin.JpegImageFile, TiffImagePlugin.TiffImageFile):
        # Pillow raises nearly every built-in error for another format or for damaged metadata.
        with suppress(Exception), reader(image) as opened:
            found = (IptcImagePlugin.getiptcinfo(opened) or {}).get(_IPTC_KEYWORDS) or []
            return [xml_text(_iptc_text(each)) for each in ([found] if isinstance(found, bytes) else found) if each]
    return []


def _iptc_text(data: bytes) -> str:
    """Older programs write Latin-1, and seldom say so."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"
