"""The analyzer that asks a language model."""
