"""The jobs that `interfaces.py` times, their generated data, and how they are measured."""
