"""Speculative decoding: guessing the next tokens, so that one step can check several.

A step reads the weights once however many tokens it gets, so it checks a draft at little cost. Only
tokens that the search itself picks are kept, so a wrong draft never changes a result.

`drafter` has the interface, and says when a guess is worth checking. `speculation` asks the three
drafters in their order of precedence: `forced_text`, `prompt_lookup` and `draft_model`.
`verification` finds the tokens to keep.
"""
