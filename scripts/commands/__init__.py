"""scripts/commands"""
