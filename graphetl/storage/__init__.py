"""Files wherever they lie: locations, mapped memory, checksums, locks and the cache."""
