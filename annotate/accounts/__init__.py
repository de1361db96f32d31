"""Who someone is, how they sign in, and what they may open."""
