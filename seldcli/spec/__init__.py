"""Names, limits and settings that commands and the library share. They need only the standard library."""

from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.scenes import SceneSettings
from seldcli.spec.scoring import ScoreOptions
from seldcli.spec.training import TrainingOptions

__all__ = ["AUDIO_SUFFIXES", "AudioOptions", "SceneSettings", "ScoreOptions", "TrainingOptions"]
