"""From audio to the maps that networks see."""
