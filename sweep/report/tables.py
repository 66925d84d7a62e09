"""Print Arrow tables for a person, as JSON lines, or as CSV. Whatever is in a cell stays text."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len

from sweep.report.cell_texts import (
    NOT_PLAIN_ASCII,
    TEXT,
    Style,
    cell_texts,
    enclosed,
    joined,
    json_objects,
    rewritten,
)
from sweep.store.spool import Spool
from sweep.wording import CONTROLS, printable

BATCH_ROWS = 8192
_MOST_THREADS = 4
_WIDEST_PADDING = 100
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
_MAY_BE_UNSAFE = rf"^[ =+\-@]|{NOT_PLAIN_ASCII}"
_LISTS_OF_NUMBERS = pa.list_(pa.int64()), pa.list_(pa.float64())

Batches = Iterable[pa.RecordBatch]


def write_table(table: pa.Table, format: str, out: TextIO) -> None:
    write_tables(table.schema, [table], format, out)


def write_tables(schema: pa.Schema, tables: Iterable[pa.Table], format: str, out: TextIO) -> None:
    """As one table, holding only one of them in memory at a time."""
    batches = (batch for table in tables for batch in _batches(table))
    for lines in {"table": _aligned_lines, "json": _json_lines, "csv": _csv_lines}[format](schema, batches):
        out.write("\n".join(lines.to_pylist()) + "\n")


def _batches(table: pa.Table) -> Iterator[pa.RecordBatch]:
    for start in range(0, len(table), BATCH_ROWS):
        yield from filter(len, table.slice(start, BATCH_ROWS).combine_chunks().to_batches())


def _json_lines(schema: pa.Schema, batches: Batches) -> Iterator[pa.Array]:
    for batch in batches:
        yield json_objects(schema.names, batch.columns, Style(is_ascii=True))


def _csv_lines(schema: pa.Schema, batches: Batches) -> Iterator[pa.Array]:
    def lines(columns: list[pa.Array]) -> pa.Array:
        texts = joined(*threads.map(_csv_cells, columns), separator=",")
        # A reader would skip an empty line.
        return rewritten(texts, "^$", lambda _: '""') if len(columns) == 1 else texts

    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as threads:  # Arrow releases the GIL.
        yield lines(_header(schema))
        for batch in batches:
            yield lines(batch.columns)


def _csv_cells(column: pa.Array) -> pa.Array:
    texts = cell_texts(column, Style())
    if column.null_count == len(column):
        return texts
    if pa.types.is_floating(column.type):
        return pc.replace_substring(texts, "-Infinity", "'-Infinity")
    if _is_number(column.type) or pa.types.is_boolean(column.type):
        return texts
    if column.type in _LISTS_OF_NUMBERS and not _has_non_finite(column):
        return pc.if_else(pc.match_substring(texts, ","), enclosed('"', texts, '"'), texts)
    coded = texts.dictionary_encode()  # Most columns have few values, and searching is slow.
    texts = rewritten(coded.dictionary, _MAY_BE_UNSAFE, _defused)
    quoted = enclosed('"', pc.replace_substring(texts, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(texts, '[,"\n]'), quoted, texts).take(coded.indices)


def _has_non_finite(lists: pa.Array) -> bool:
    """JSON has those as quoted text."""
    return bool(pc.is_finite(lists.flatten()).false_count)


def _defused(text: str) -> str:
    text = f"'{text}" if _FORMULA.match(text) else text  # or a spreadsheet would take it for a formula
    # Quoting keeps a line feed and a tab in their cell; CSV has no way to hold the other controls.
    return CONTROLS.sub(lambda match: match[0] if match[0] in "\n\t" else printable(match[0]), text)


def _aligned_lines(schema: pa.Schema, batches: Batches) -> Iterator[pa.Array]:
    """Never cut or wrapped, so that a case or an id can be copied out whole."""
    header = list(map(_shown, _header(schema)))
    widths = list(map(_width, header))
    body = Spool(pa.schema([(name, TEXT) for name in schema.names]))  # The last row may be the widest.
    for batch in batches:
        cells = list(map(_shown, batch.columns))
        widths = list(map(max, widths, map(_width, cells)))
        body.append(pa.record_batch(cells, schema=body.schema))

    def lines(columns: list[pa.Array]) -> pa.Array:
        padded = map(_padded, columns, widths, map(_is_number, schema.types))
        return pc.utf8_rtrim_whitespace(joined(*padded, separator="  "))

    yield lines(header)
    yield lines([pa.array(["-" * width], TEXT) for width in widths])
    for table in body:
        yield lines([column.combine_chunks() for column in table.columns])


def _shown(column: pa.Array) -> pa.Array:
    return rewritten(cell_texts(column, Style(is_rounded=True)), NOT_PLAIN_ASCII, printable)


def _lengths(texts: pa.Array) -> pa.Array:
    """In a terminal's cells."""
    if pc.string_is_ascii(texts).false_count:
        return pa.array(map(cell_len, texts.to_pylist()), pa.int64())
    return pc.binary_length(texts)


def _width(texts: pa.Array) -> int:
    return min(int(pc.max(_lengths(texts)).as_py()), _WIDEST_PADDING)


def _padded(texts: pa.Array, width: int, to_right: bool) -> pa.Array:
    gaps = pc.binary_repeat(" ", pc.max_element_wise(pc.subtract(width, _lengths(texts)), 0))
    return joined(gaps, texts) if to_right else joined(texts, gaps)


def _header(schema: pa.Schema) -> list[pa.Array]:
    return [pa.array([name], TEXT) for name in schema.names]


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))
