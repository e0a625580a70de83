"""A GGUF file, run by llama.cpp. Only `unpacked`, which is for training, needs torch."""
