"""Detect the syntax of request text, and load YAML that contains unquoted patterns."""

import re

from graphmatch.formats.documents import Field, parse_document
from graphmatch.jobspecs import limits
from graphmatch.model.errors import InputError, Position

SLURM_COMMANDS = ("sbatch", "salloc", "srun")

_COMMENTS = r"(?:\s|#[^\n]*+)*+"
_PATTERN = re.compile(_COMMENTS + r"(?:\(|<-|-+\[|\{\s*(?:[\w-]+\s*[,}]|type\s*[:=]))")
_SHAPE = re.compile(_COMMENTS + r"""[\[\s]*+(?:\w[\w.@+-]*+|"[^"\n]*+")(?![ \t]*:)""")
_FILE_NAME = re.compile(r"(?:[./~]|\w:\\)\S*|[^\n=:{(\[]*\.(?:ya?ml|json|txt|sh|sbatch)", re.I)
_SCRIPT = re.compile(r"\s*#(?:!|SBATCH)")

# YAML would parse a bare `*` as an alias, and the colons and brackets of a pattern as its own
# syntax. Text that matches `_VERBATIM` is therefore loaded as a plain string.
_PARENTHESIZED = r"\((?:[^()\n]|\([^()\n]*+\))*+\)"
_BRACED = r"\{(?:[^{}\n]|\{[^{}\n]*+\})*+\}"
_EDGE = r"<?-{1,3}\[[^\[\]\n]*+\]-{1,3}>?"
_NODE = f"(?:{_PARENTHESIZED}|{_BRACED})"
_VERBATIM = re.compile(
    r"(?<=[ \t])\*(?=[ \t]*+(?:[,}#]|$))"
    rf"|{_NODE}?(?: ?{_EDGE} ?{_NODE})+"
    rf"|(?=\([\w-]*+ ?[:{{]){_PARENTHESIZED}",
    re.MULTILINE,
)
_KEY_LINE = re.compile(r"( *(?:- +)?)([\w-]+):(?: +([^#\s]))?")


def is_pattern(text: str) -> bool:
    return _PATTERN.match(text) is not None


def is_pattern_or_shape(text: str) -> bool:
    """Return whether `text` starts like a pattern or a shape, and so is not YAML or JSON."""
    return is_pattern(text) or _SHAPE.match(text) is not None


def reject_file_name(text: str, source: str) -> None:
    if len(text) < limits.MAX_WORD_LENGTH and _FILE_NAME.fullmatch(text.strip()):
        message = "this looks like a file's name, but a string is request text. Pass a Path."
        raise InputError(message, Position(source, 1, 1, text.strip()))


def reject_batch_script(text: str, source: str) -> None:
    if _SCRIPT.match(text):
        raise InputError("this is a batch script, not a request.", Position(source))


def load_request(text: str, source: str) -> Field:
    """Parse `text` as YAML or JSON. `source` names it in error messages."""
    try:
        return parse_document(text, source, _VERBATIM, limits.MAX_ALIASED_VALUES)
    except InputError as error:
        raise _diagnose_missing_contains(text, error) or error from None


def _diagnose_missing_contains(text: str, error: InputError) -> InputError | None:
    """Return a more specific error if the YAML `error` is due to a missing `contains:` line.

    The symptom is a key that is indented below a key with a scalar value. Otherwise return None.
    """
    position = error.position
    if position is None or "YAML" not in error.message:
        return None
    preceding_lines = text.split("\n")[: max(0, position.line - 1)]
    previous_line = next(
        (line for line in reversed(preceding_lines) if line.partition("#")[0].strip()), ""
    )
    previous_key, current_key = _KEY_LINE.match(previous_line), _KEY_LINE.match(position.text)
    if not (
        previous_key
        and current_key
        and previous_key[3]
        and len(current_key[1]) > len(previous_key[1])
    ):
        return None
    message = (
        f'"{current_key[2]}" is indented below "{previous_key[2]}", which already has a value. '
        'If it begins a child, put "contains:" (in a Flux jobspec, "with:") on a line above it.'
    )
    return InputError(
        message, Position(position.source, position.line, current_key.end(1) + 1, position.text)
    )
