# Removed.
