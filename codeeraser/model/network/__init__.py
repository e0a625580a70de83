"""Passes through a transformers network: its layers, its logits and their precision."""
