"""The prompts after which a secret is tried."""
