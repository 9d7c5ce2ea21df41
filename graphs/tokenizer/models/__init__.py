"""graphs/tokenizer/models"""
