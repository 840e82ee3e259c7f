"""Signal processing for several channels: transforms, directions, ambisonics and beams."""
