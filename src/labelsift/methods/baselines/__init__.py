"""The methods that the two papers compare with. Names ending in -style are reconstructions."""
