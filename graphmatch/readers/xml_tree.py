"""An XML element tree with line numbers. Tags and attribute names are in lower case."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError, Position

MAX_NESTING_DEPTH = 100

_INTEGER_PATTERN = re.compile(r"[-+]?[0-9]{1,18}")


@dataclass(slots=True, eq=False)
class XmlElement:
    tag: str
    attributes: dict[str, str]
    position: Position
    children: list[XmlElement] = field(default_factory=list)
    text_chunks: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.text_chunks).strip()

    def get(self, name: str) -> str:
        return self.attributes.get(name, "").strip()

    def iter_children(self, tag: str) -> Iterator[XmlElement]:
        return (child for child in self.children if child.tag == tag)

    def parse_integer(self, name: str, text: str, minimum: int = 0) -> int:
        """Parse `text` as an integer of at least `minimum`. `name` labels it in the error."""
        if not _INTEGER_PATTERN.fullmatch(text) or int(text) < minimum:
            message = (
                f"{name} must be a whole number from {minimum} up, not {describe_value(text)}."
            )
            raise InputError(message, self.position)
        return int(text)


def parse_xml(text: str, source: str) -> XmlElement:
    """Return the root element of `text`. Raise `InputError` for invalid XML or entities."""
    body = text.lstrip()  # expat allows nothing before the declaration
    skipped_lines = text.count("\n", 0, len(text) - len(body))
    parser = expat.ParserCreate()
    stack = [XmlElement("", {}, Position(source))]

    def get_position() -> Position:
        return Position(source, parser.CurrentLineNumber + skipped_lines)

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > MAX_NESTING_DEPTH:
            raise InputError(
                f"elements are nested more than {MAX_NESTING_DEPTH} deep.", get_position()
            )
        lowercase_attributes = {name.lower(): value for name, value in attributes.items()}
        element = XmlElement(tag.rpartition(":")[2].lower(), lowercase_attributes, get_position())
        stack[-1].children.append(element)
        stack.append(element)

    def reject_entity(*_: object) -> None:
        raise InputError("XML entities are not read: write their text in place.", get_position())

    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = lambda chunk: stack[-1].text_chunks.append(chunk)
    parser.EntityDeclHandler = reject_entity
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        position = Position(source, error.lineno + skipped_lines, error.offset + 1)
        raise InputError(
            f"this is not valid XML: {expat.ErrorString(error.code)}.", position
        ) from None
    except UnicodeEncodeError:
        raise InputError(
            "this is not valid XML: it is not Unicode text.", Position(source)
        ) from None
    return stack[0].children[0]
