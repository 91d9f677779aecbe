"""What the chips are and what their instructions cost, with no IR in sight."""
