"""CSV that streams, and whose cells a spreadsheet reads as text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001 (Excel also reads the full-width ones.)

Lines = Iterable[Sequence[object]]


def download(filename: str, header: Sequence[str], batches: Iterable[Lines]) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    text = chain(["\ufeff"], _text(chain([[header]], batches)))  # Without the mark Excel misreads UTF-8.
    return StreamingHttpResponse(text, content_type="text/csv; charset=utf-8", headers=headers)


def _text(batches: Iterable[Lines]) -> Iterator[str]:
    for lines in batches:
        buffer = io.StringIO()
        csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows(map(_cell, line) for line in lines)
        yield buffer.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA) or value.startswith(("\t", "\r", "\n"))
    ):
        return f"'{value}"
    return value
