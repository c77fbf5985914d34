"""Train an image classifier that withstands wrong labels, and find those labels."""
