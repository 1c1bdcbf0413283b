"""The same jobs, mapped over Dask distributed. Files move by content hash, and no true label moves at all."""
