"""Writes the tables that the tests give to `onnxbake run`, and reads what comes back."""

import csv
import io
import json


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def cells(text, strict=True, **dialect):
    return list(csv.reader(io.StringIO(text, newline=""), strict=strict, **dialect))


def records(text):
    return [json.loads(line) for line in text.splitlines()]
