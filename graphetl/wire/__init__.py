"""GraphFeature messages, encoded and decoded a whole chunk at a time."""
