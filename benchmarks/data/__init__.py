"""The models and texts that the benchmarks run on. All the texts are model-written.

Start with `workloads`, which has the models and the calls that the speed benchmark times.
`prompts` builds hundreds of varied prompts from the text files here, and `article` is one
longer text.
"""
