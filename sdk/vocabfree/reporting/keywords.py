"""Labels and tags as keywords in XMP sidecars.

A sidecar records what each task last gave it, and which of its keywords we added. Only those are ever removed.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from vocabfree.errors import SettingsError, encodable
from vocabfree.images.sources import EXTENSIONS, FORMATS
from vocabfree.pipeline.classification import Classification
from vocabfree.pipeline.results import Failure, Item
from vocabfree.reporting.xmp import FLAT, Packet, embedded, xml_text
from vocabfree.runtime.files import replacing_own
from vocabfree.runtime.workers import in_thread
from vocabfree.tagging.results import Tagging

type Lineage = Sequence[str]  # broadest first: animal, dog, beagle

_LIGHTROOM, _DIGIKAM = "lr:hierarchicalSubject", "digiKam:TagsList"
_LISTS = {FLAT: "rdf:Bag", _LIGHTROOM: "rdf:Bag", _DIGIKAM: "rdf:Seq"}
_SEPARATORS = {_LIGHTROOM: "|", _DIGIKAM: "/"}
_LOOKALIKES = {"|": "\N{BROKEN BAR}", "/": "\N{DIVISION SLASH}"}  # no list has an escape for its separator
_LABEL, _TAGS, _ADDED = "vocabfree:label", "vocabfree:tags", "vocabfree:added"
_RAW = frozenset(FORMATS["camera RAW"]) - {".dng"}  # the only files whose sidecars Lightroom reads


async def write_keywords(item: Item) -> tuple[Path, ...]:
    """Write a confident label, or the tags, to the sidecars of the file at `source`. Returns those that changed.

    The image is only read, and a `Failure` changes nothing. Raises `SettingsError` if a sidecar is damaged or cannot be
    written, and leaves that sidecar as it was.
    """
    if isinstance(item, Failure):
        return ()
    if isinstance(item, Classification):
        task, named = _LABEL, [(item.label, *item.broader)] if item.confident else []
    elif isinstance(item, Tagging):
        task, named = _TAGS, [(tag.label, *tag.broader) for tag in item.tags]
    else:
        raise SettingsError(f"Keywords come from a Classification or a Tagging, not from a {type(item).__name__}.")
    lineages = [[text for name in reversed(names) if (text := xml_text(name))] for names in named]
    return await in_thread("files", _write, item, task, list(filter(None, lineages)))


def _write(item: Item, task: str, lineages: list[list[str]]) -> tuple[Path, ...]:
    if item.source is None or not Path(item.source).is_file():
        raise SettingsError(f"Cannot write keywords for {encodable(item.title)}: there is no such file to lie beside.")
    image, changed = Path(item.source), []
    for sidecar in _sidecars(image):
        try:
            if _update(sidecar, image, task, lineages):
                changed.append(sidecar)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise SettingsError(encodable(f"Cannot write {sidecar}: {reason}. Mend that, and run again.")) from error
    return tuple(changed)


def _sidecars(image: Path) -> list[Path]:
    """Those that the image has, since a new one would hide them. Without any, one by each name that is looked for."""
    suffix = image.suffix.lower()
    long, short = _spelling(image), _spelling(image.with_suffix(""))
    names = [long]
    if suffix and (suffix in _RAW or os.path.lexists(short)):
        # photo.xmp is the RAW file's, if there is one. Among equals it is nobody's.
        rivals = {"", *(_RAW if suffix in _RAW else EXTENSIONS)} - {suffix}
        others = (image.with_suffix(each) for rival in rivals for each in (rival, rival.upper()))
        if not any(map(os.path.isfile, others)):
            names.append(short)
    return [name for name in names if os.path.lexists(name)] or names


def _spelling(stem: Path) -> Path:
    return Path(next(filter(os.path.lexists, (f"{stem}.xmp", f"{stem}.XMP")), f"{stem}.xmp"))


def _update(sidecar: Path, image: Path, task: str, lineages: Sequence[Lineage]) -> bool:
    if os.path.lexists(sidecar) and not sidecar.is_file():
        raise ValueError("it is not a file")
    before = sidecar.read_bytes() if sidecar.exists() else b""
    if not before and not lineages:
        return False
    # A sidecar's fields hide the image's own, so the first keywords that it gets bring those along.
    packet = Packet(before) if before else embedded(image)
    if not lineages and not packet.get(task):
        return False
    unchanged = bytes(packet)
    if before and not any(map(packet.get, _LISTS)):
        own = embedded(image)
        for name, kind in _LISTS.items():
            packet.set(name, own.get(name), kind)
    packet.set(task, [_joined(lineage, "|") for lineage in lineages])
    _merge(packet)
    if before and bytes(packet) == unchanged:
        return False
    with replacing_own(sidecar, "sidecar that was just read", lambda path: path.read_bytes() == before) as file:
        file.write(bytes(packet))
    return True


def _merge(packet: Packet) -> None:
    """Each list becomes the user's keywords, and then those of both tasks that the user lacks."""
    earlier, added = set(packet.get(_ADDED)), []
    theirs = {name: [each for each in packet.get(name) if f"{name}={each}" not in earlier] for name in _LISTS}
    their_lineages = [each.split(mark) for name, mark in _SEPARATORS.items() for each in theirs[name]]
    filed = {part for lineage in their_lineages for part in lineage}
    their_lineages += [[each] for each in theirs[FLAT] if each not in filed]
    # A flat keyword of ours becomes the user's once one of their hierarchical ones holds it.
    theirs[FLAT] += [each for each in packet.get(FLAT) if each in filed and each not in theirs[FLAT]]
    ours = [each.split("|") for task in (_LABEL, _TAGS) for each in packet.get(task)]
    for name, kind in _LISTS.items():
        # Programs read only the first list that they find, so a list that we start must hold the user's keywords too.
        kept = theirs[name] if packet.get(name) else _keywords(name, their_lineages)
        known = {each.casefold() for each in kept}
        new = [each for each in _keywords(name, ours) if each.casefold() not in known]
        if sorted([*kept, *new]) != sorted(packet.get(name)):
            packet.set(name, [*kept, *new], kind)
        added += [f"{name}={each}" for each in new]
    packet.set(_ADDED, added)


def _keywords(name: str, lineages: Iterable[Lineage]) -> list[str]:
    if name == FLAT:
        return list(dict.fromkeys(part for lineage in lineages for part in reversed(lineage)))
    return list(dict.fromkeys(_joined(lineage, _SEPARATORS[name]) for lineage in lineages))


def _joined(lineage: Lineage, mark: str) -> str:
    return mark.join(part.replace(mark, _LOOKALIKES[mark]) for part in lineage)
