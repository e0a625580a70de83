"""LoRA adapters: reading, attaching and merging them."""
