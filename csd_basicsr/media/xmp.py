"""Editing XMP, which is otherwise carried whole."""

import re
from xml.dom import minidom
from xml.parsers.expat import ExpatError

ORIENTATION = re.compile(rb"""(tiff:Orientation(?:=["']|>))\d""")
# The properties that point into the pixels as they are stored.
COORDINATES = re.compile(rb":Regions\b|:ImageRegion\b|GDepth:Data|GDepth:Format")

# What phones append to a photo: its name for users, and how the XMP announces it.
ATTACHMENTS = {
    "gain map": rb"hdrgm:|HDRGainMap:",
    "motion clip": rb"MotionPhoto|MicroVideo",
    "depth map": rb'c="Depth"',
}
ATTACHMENT_PROPERTIES = r"(G?Container|hdrgm|XMP-hdrgm|HDRGainMap|Device):|G?Camera:(MotionPhoto|MicroVideo)"
EXTENSION_PROPERTY = r"xmpNote:HasExtendedXMP"  # it points to further segments of a JPEG


def with_orientation(packet: bytes, orientation: int) -> bytes:
    """Return the packet with another orientation, if it states one."""
    return ORIENTATION.sub(rb"\g<1>%d" % orientation, packet)


def attachments_in(packet: bytes) -> set[str]:
    """Return the names of the attachments that the packet announces."""
    return {name for name, pattern in ATTACHMENTS.items() if re.search(pattern, packet)}


def without_properties(packet: bytes, pattern: str) -> bytes:
    """Return the packet without the properties whose names start with the pattern.

    A packet that is not well-formed, or that has a document type and so may define entities, stays as it is.
    """
    if not re.search(pattern.encode(), packet) or b"<!DOCTYPE" in packet:
        return packet
    try:
        document = minidom.parseString(packet.rstrip(b"\0"))
    except ExpatError:
        return packet
    for element in document.getElementsByTagName("*"):
        for name in list(element.attributes.keys()):
            if re.match(pattern, name):
                element.removeAttribute(name)
        if re.match(pattern, element.tagName) and element.parentNode:
            element.parentNode.removeChild(element)
    return "".join(node.toxml() for node in document.childNodes).encode()
