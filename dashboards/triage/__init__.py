"""The pages that read the store."""
