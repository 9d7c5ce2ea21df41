"""builders/tokenizers/chat"""
