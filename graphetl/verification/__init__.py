"""Check a written dataset. Nothing here uses the sampler."""
