def mixed_copies(*a):
    return []
