"""The Ingestion service: uploads, what is kept of them, and video jobs."""
