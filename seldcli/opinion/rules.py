"""How the two opinions are weighed. A model stores its rules, so new ones leave its answers as they are."""

from typing import NamedTuple


class Rules(NamedTuple):
    """The defaults are for new models, and were chosen on validation data."""

    reach: float = 3  # whole seconds on each side that have a say in a frame's class
    network_doubt: float = 0.01  # added to each class's share, so that the tagger can overrule the network
    say: float = 12.0  # log odds for a class that the tagger gives a score of 1
    # A source is doubted where the tagger's acceptance and a part of the network's share are not enough.
    enough: float = 0.55
    network_part: float = 0.3
    distrust: float = 18.0  # log odds against it, for each unit that it falls short
    prior: float = -0.1  # log odds for every source; below 0, since its presence is a sum over classes
