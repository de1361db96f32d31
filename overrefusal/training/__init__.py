"""Fine-tuning on a release, and measuring how deep it went. PyTorch is imported only on use."""
