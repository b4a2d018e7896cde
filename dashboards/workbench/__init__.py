"""The pages that work on an uploaded file."""
