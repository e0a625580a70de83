"""Reading a text: its language, its lines, and the encoded text inside it."""
