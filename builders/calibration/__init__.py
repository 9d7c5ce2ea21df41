"""Measures the inputs of a model's matmuls, so that its weights can be rounded to suit them.

- `measure` traces the model at fp32, and collects what each matmul is given.
- `segments` runs that graph with only a few weights in memory at a time.
- `passages.txt` is the text that the model reads. Blank lines separate its passages.
"""
