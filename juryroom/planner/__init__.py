"""What a budget buys towards an aim, and setting up those rounds."""
