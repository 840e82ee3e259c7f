"""How much `seld extract` gains over W alone, where two sources sound at once.

Scenes are made as office's two-source ones are, but each track is kept apart. The beam is aimed with the
mixture, and the same weights and gains are then applied to each part.
"""
