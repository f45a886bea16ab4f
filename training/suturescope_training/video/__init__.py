"""Teaching a network to segment video, and measuring how well it does."""
