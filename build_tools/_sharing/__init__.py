"""The store that machines share. It is the one that sccache is configured to use."""
