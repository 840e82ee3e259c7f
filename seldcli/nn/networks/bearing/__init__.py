"""Our network for FOA. It learns which cells belong to a class, and leaves directions to physics."""

from torch import Tensor

from seldcli.model import NetworkSpec
from seldcli.nn.device import fast_precision
from seldcli.nn.heads import Raw
from seldcli.nn.network import Design, Network
from seldcli.nn.networks.bearing.directions import Directions
from seldcli.nn.networks.bearing.head import TrackHead
from seldcli.nn.networks.bearing.layers import Encoder, temporal_context
from seldcli.nn.networks.bearing.maps import InvariantMaps
from seldcli.nn.recipe import Recipe

_MOST_TRACKS = 2
_CONTEXT_SIZE = 96


class Bearing(Network):
    margin = 20
    equivariant = True

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        tracks = min(spec.tracks, _MOST_TRACKS)
        size = spec.scaled(_CONTEXT_SIZE)
        self.maps = InvariantMaps(spec.features)
        self.encoder = encoder = Encoder(spec)
        self.context = temporal_context(encoder.channels[-1], size)
        self.head = TrackHead(size, tracks, spec.classes)
        self.directions = Directions(spec, tracks, encoder.channels, size)

    def forward(self, features: Tensor) -> Raw:
        cells = self.maps(features)
        with fast_precision(features.device):
            encoded = [each.float() for each in self.encoder(cells.maps)]
        # The greatest over frequency recognises a sound at a pitch that training did not have.
        context = self.context(encoded[-1].amax(2))
        activity = self.head(context)
        presence = activity[:, :, 0].detach()
        direction, distance = self.directions(cells, encoded, context, presence)
        return Raw(activity, direction, distance)


DESIGNS = {
    "bearing": Design(
        Bearing,
        "dcase",
        Recipe(
            head="tracks",
            frames=40,
            augment=frozenset({"spectral", "blend", "ambience"}),
            ramp=True,
            schedule="cooling",
            threshold=0.4,
            learning_rate=8e-3,
            weight_decay=0.1,
        ),
        presets={"mic": "steered"},
        cues=("intensity", "encoded", "steered"),
        has_own_head=True,
    )
}
