"""The classic methods in the forms that judge a stream, segment by segment."""
