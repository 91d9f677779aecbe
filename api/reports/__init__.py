"""What a run tells, in words, pictures and traces."""
