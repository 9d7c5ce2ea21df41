"""graphs/tokenizer/tables"""
