"""The file formats that `run` and `verify` read, and that `run` writes.

Start with `row`: every format is read into a `Row`, and written by a `Writer`. `input_file` decodes
a file, `output` takes the rows that are written, and `names` matches the names of columns and
fields. The rest are the formats:

- Plain text: `plain_text`.
- JSON: `json_lines` and `json_array`, which share `json_values` and `added_fields`.
- CSV and TSV: `table`, `table_header` and `table_writer`, with `delimited` and `formulas`.
"""
