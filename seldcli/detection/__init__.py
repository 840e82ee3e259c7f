"""What sounds, when and where, with no training: `locate` finds a source, and a tagger names its beam."""
