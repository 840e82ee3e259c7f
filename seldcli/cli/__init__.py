"""The commands. They import the library inside their functions, so that start-up stays quick."""
