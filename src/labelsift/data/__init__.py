"""Images and labels, read from the folders and tables that people have."""
