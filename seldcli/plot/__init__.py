"""Pictures of recordings, labels and learning curves."""
