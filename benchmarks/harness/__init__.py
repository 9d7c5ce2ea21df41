"""What the benchmarks measure and report with.

Start with `comparison`, which opens several backends side by side, each in a `process` of its own.
`timing`, `resident` and `step_nodes` take the measurements, and `tables` and `chart` show them.
"""
