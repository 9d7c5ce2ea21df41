"""The models and texts that the benchmarks run on. All the texts are model-written.

Start with `workloads`, which has the models, and `cases`, which has the calls that the speed
benchmark times. `prompts` builds hundreds of varied prompts from the text files here, `held_out`
has the texts on which logits are compared, and `article` is one longer text.
"""
