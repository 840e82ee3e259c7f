"""Pictures of recordings, labels, arrays and learning curves."""
