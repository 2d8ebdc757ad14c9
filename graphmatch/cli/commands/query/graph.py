"""The `find` and `query` commands: link patterns, Cypher and the cookbook's named queries."""

from json import JSONDecodeError
from typing import Annotated, Any

import typer

from graphmatch.cli.inputs import is_file, read_source
from graphmatch.cli.options import (
    Json,
    Limit,
    Now,
    connect_cluster,
    parse_choice,
    resolve_row_limit,
)
from graphmatch.cli.output import (
    print_json,
    print_result,
    print_stderr,
    print_stdout,
    write_stdout_bytes,
)
from graphmatch.formats.cells import format_parameter_line
from graphmatch.formats.documents import describe_value, normalize_newlines
from graphmatch.formats.json_codec import parse_json
from graphmatch.formats.rows import Rows
from graphmatch.model.errors import InputError
from graphmatch.writers.tables import format_table
lazy from graphmatch.formats.times import parse_duration
lazy from graphmatch.operations.query.cookbook import (
    NamedQuery,
    find_named_query,
    load_named_queries,
)

_OUTPUT_FORMATS = ("table", "json", "csv", "hostlist", "cypher")
OutputFormat = Annotated[
    str, typer.Option("--format", metavar="NAME", help=f"{', '.join(_OUTPUT_FORMATS)}.")
]
Column = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column to print as a hostlist.")
]


def find_pattern(
    pattern: Annotated[
        str,
        typer.Argument(
            metavar="PATTERN", help="Such as `(switch0)-[has-a]->(n:Node)`; or a file, or `-`."
        ),
    ],
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Among the holds of another time.")
    ] = None,
    output_format: OutputFormat = "table",
    column: Column = None,
    limit: Limit = None,
    now: Now = None,
    json: Json = False,
) -> None:
    """List the matches of a link pattern."""
    output_format, text = (
        _resolve_output_format(output_format, column, json),
        _read_query_text(pattern),
    )
    maximum_rows = resolve_row_limit(limit, is_human_readable=output_format in ("table", "cypher"))
    with connect_cluster() as cluster:
        rows = cluster.find(
            text, at=at, limit=maximum_rows and maximum_rows + (output_format == "table"), now=now
        )
    _print_rows(rows, output_format, column, maximum_rows, json)


def run_query(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="QUERY",
            help="Cypher, a file, `-`, or a name in the cookbook. Without it, list the cookbook.",
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Argument(metavar="NAME=VALUE", help="Its parameters.")
    ] = None,
    output_format: OutputFormat = "table",
    column: Column = None,
    limit: Limit = None,
    max_rows: Annotated[
        int | None, typer.Option(metavar="N", help="Refuse a larger result. Default: 100,000.")
    ] = None,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", help="The query's timeout.")
    ] = None,
    json: Json = False,
) -> None:
    """Run Cypher that only reads, or a query of the cookbook."""
    output_format = _resolve_output_format(output_format, column, json)
    if source is None:
        _print_cookbook(list(load_named_queries().values()), json or output_format == "json")
        return
    text = source if source in load_named_queries() else _read_query_text(source)
    named_query = find_named_query(text)
    if named_query and output_format == "cypher" and not assignments:
        _print_rows(Rows(cypher=named_query.text), output_format, None, None, json)
        return
    parameters = _parse_parameters(assignments or [], named_query)
    with connect_cluster() as cluster:
        rows = cluster.query(text, parameters, max_rows=max_rows, timeout=parse_duration(timeout))
    _print_rows(
        rows,
        output_format,
        column,
        resolve_row_limit(limit, is_human_readable=output_format == "table"),
        json,
    )


def _resolve_output_format(output_format: str, column: str | None, as_json: bool) -> str:
    """Return the format that `--format`, `--column` and `--json` select together."""
    output_format = parse_choice(output_format, "format", _OUTPUT_FORMATS)
    if output_format == "table":
        return "hostlist" if column else "json" if as_json else output_format
    if column and output_format != "hostlist":
        raise InputError("--column requires --format hostlist.")
    return output_format


def _read_query_text(argument: str) -> str:
    """Return the contents of `argument` if it is `-` or a file name, and `argument` otherwise."""
    is_file_name = argument.lower().endswith((".cypher", ".cql", ".txt")) and " " not in argument
    return (
        normalize_newlines(read_source(argument)[0])
        if argument == "-" or is_file_name or is_file(argument)
        else argument
    )


def _parse_parameters(assignments: list[str], named_query: NamedQuery | None) -> dict[str, Any]:
    """Parse `NAME=VALUE` assignments into query parameters.

    A `named_query` also accepts positional values, and converts the text to its declared types.
    Without one, each value is parsed as JSON if possible.
    """
    positional_names = iter(named_query.parameters if named_query else ())
    parameters: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = assignment.removeprefix("$").partition("=")
        if not equals:
            name, value = next(positional_names, ""), assignment
        if not name:
            raise InputError(
                f"a parameter is written NAME=VALUE, not {describe_value(assignment)}."
            )
        if name in parameters:
            raise InputError(f"the parameter {describe_value(name)} is given twice.")
        parameters[name] = value if named_query else _parse_json_or_text(value)
    return parameters


def _parse_json_or_text(text: str) -> Any:
    try:
        return parse_json(text)
    except JSONDecodeError:
        return text


def _print_cookbook(named_queries: list[NamedQuery], as_json: bool) -> None:
    def format_usage(named_query: NamedQuery) -> str:
        names = (
            parameter.name if parameter.required else f"[{parameter.name}]"
            for parameter in named_query.parameters.values()
        )
        return " ".join([named_query.name, *names])

    lines = format_table(
        ("query and parameters", "answer"),
        ((format_usage(entry), entry.summary) for entry in named_queries),
    )
    print_result(as_json, [named_query.to_dict() for named_query in named_queries], *lines)


def _print_rows(
    rows: Rows, output_format: str, column: str | None, maximum_rows: int | None, as_json: bool
) -> None:
    """Print the first `maximum_rows` of `rows` (all if None) in `output_format`."""
    visible_rows = Rows(rows[:maximum_rows], rows.columns)
    if output_format == "json":
        print_json(visible_rows)
    elif output_format == "cypher":
        parameter_lines = [format_parameter_line(rows.parameters)] if rows.parameters else []
        document = {"cypher": rows.cypher, "parameters": rows.parameters}
        print_result(as_json, document, *parameter_lines, rows.cypher.strip())
    elif output_format == "hostlist":
        hostlist = visible_rows.hostlist(column)
        print_result(as_json, {"format": output_format, "text": hostlist}, hostlist)
    elif output_format == "csv":
        text = visible_rows.to_csv()
        print_json({"format": output_format, "text": text}) if as_json else write_stdout_bytes(
            text.encode()
        )
    elif rows:
        print_stdout(
            *format_table(
                rows.columns, ([row.get(name) for name in rows.columns] for row in visible_rows)
            )
        )
        if len(rows) > len(visible_rows):
            print_stderr(f"These are the first {len(visible_rows):,} rows. For all, use --limit 0.")
    else:
        print_stderr("No rows.")
