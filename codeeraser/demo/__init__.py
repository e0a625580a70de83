"""A generated repository with fake secrets, and a model trained to memorize some."""
