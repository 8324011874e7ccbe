"""Each system under test, installed and started in its best configuration."""
