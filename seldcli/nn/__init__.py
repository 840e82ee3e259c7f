"""Networks, their heads and recipes, and running them. The loop that trains them is in `training`."""
