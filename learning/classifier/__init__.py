"""The learned moderator's classifier. It needs no Django."""
