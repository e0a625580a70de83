"""From a model's name to its files, its configuration and its tokenizer."""
