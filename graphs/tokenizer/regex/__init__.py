"""graphs/tokenizer/regex"""
