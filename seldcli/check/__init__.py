"""What is wrong with recordings and their labels."""
