"""Reading and writing: audio, labels, features and models."""
