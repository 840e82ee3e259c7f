"""What the labels of many recordings add up to: how often, how long and from where."""
