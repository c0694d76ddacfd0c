"""The flat records that all stages pass on, and the layout that describes them."""
