"""What is learnt from X alone, applied to new matrices, and saved with the model."""
