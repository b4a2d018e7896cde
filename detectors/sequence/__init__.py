"""An LSTM autoencoder with attention. Its network and training need the extra `sequence`."""
