"""What a fit has learnt, as plain records, and how they predict."""
